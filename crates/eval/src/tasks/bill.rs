//! The model of a bill. A prompt is its tools, then the system text, then the conversation. What it shares at
//! its start with the prompt before it is cached, and the rest is fresh.

use std::sync::Arc;

use toolcue::{Prices, Transcript};

use super::search::{ToolNumber, ToolTable};

/// The tokens by which a turn's reply with the next request grows a conversation, and a search with its result.
const REPLY_TOKENS: usize = 200;
pub(super) const SEARCH_TOKENS: usize = 300;

/// A session as the model calls that it needs.
pub(super) struct Script<'a> {
    pub(super) session: &'a Transcript,
    pub(super) steps: Vec<ScriptStep>,
    /// The sizes that came from the log.
    pub(super) measured_steps: Vec<usize>,
}

pub(super) struct ScriptStep {
    pub(super) turn: usize,
    /// How many of that turn's calls came before it.
    pub(super) calls_before: usize,
    /// The allowed tools that it calls, whether or not they worked. None for the reply that ends a turn.
    pub(super) tools: Vec<ToolNumber>,
    pub(super) growth: usize,
}

impl<'a> Script<'a> {
    pub(super) fn new(session: &'a Transcript, table: &ToolTable, prices: &Prices) -> Self {
        let mut script = Self {
            session,
            steps: Vec::new(),
            measured_steps: Vec::new(),
        };
        for (at, turn) in session.turns.iter().enumerate() {
            let mut calls_before = 0;
            for step in turn.steps() {
                let mut tools = Vec::new();
                table.extend_distinct(
                    &mut tools,
                    step.iter().filter_map(|call| table.number(&call.tool)),
                );
                let measured: Option<usize> = step
                    .iter()
                    .map(|call| call.tokens.map(|tokens| tokens as usize))
                    .sum();
                script.measured_steps.extend(measured);
                script.steps.push(ScriptStep {
                    turn: at,
                    calls_before,
                    tools,
                    growth: measured.unwrap_or(prices.step_tokens),
                });
                calls_before += step.len();
            }
            script.steps.push(ScriptStep {
                turn: at,
                calls_before,
                tools: Vec::new(),
                growth: REPLY_TOKENS,
            });
        }
        script
    }

    pub(super) fn bill_without_tools(&self, prices: &Prices) -> f64 {
        let (mut played, no_tools) = (Played::new(prices, false), ToolTable::default());
        for step in &self.steps {
            played.model_call(&Arc::default(), step.growth, &no_tools, prices);
        }
        with_shared_starts(&[played], &no_tools, prices)[0]
    }
}

/// One task under one policy.
pub(super) struct Played {
    is_inline: bool,
    first_list: Arc<[ToolNumber]>,
    last_list: Arc<[ToolNumber]>,
    last_prompt_tokens: usize,
    conversation_tokens: usize,
    /// As if nothing were cached when the task began.
    bill: f64,
    pub(super) model_calls: usize,
    pub(super) searches: usize,
    pub(super) list_changes: usize,
    pub(super) tool_tokens: usize,
}

impl Played {
    pub(super) fn new(prices: &Prices, is_inline: bool) -> Self {
        Self {
            is_inline,
            first_list: Arc::default(),
            last_list: Arc::default(),
            last_prompt_tokens: 0,
            conversation_tokens: prices.system_tokens,
            bill: 0.0,
            model_calls: 0,
            searches: 0,
            list_changes: 0,
            tool_tokens: 0,
        }
    }

    /// Pays for a model call that is shown `list`, and whose answer grows the conversation by `growth`.
    pub(super) fn model_call(
        &mut self,
        list: &Arc<[ToolNumber]>,
        growth: usize,
        table: &ToolTable,
        prices: &Prices,
    ) {
        let tool_tokens = table.tokens_of(list);
        let prompt_tokens = tool_tokens + self.conversation_tokens;
        let mut cached = self.last_prompt_tokens;
        if self.model_calls == 0 {
            self.first_list = Arc::clone(list);
        } else if *list != self.last_list {
            self.list_changes += 1;
            // Additions inside the conversation leave its start alone.
            if !(self.is_inline && list.starts_with(&self.last_list)) {
                cached = table.tokens_of(shared_start(list, &self.last_list));
            }
        }
        self.bill += prices.cached * cached as f64 + prices.fresh * (prompt_tokens - cached) as f64;
        self.last_list = Arc::clone(list);
        self.last_prompt_tokens = prompt_tokens;
        self.conversation_tokens += growth;
        self.model_calls += 1;
        self.tool_tokens += tool_tokens;
    }
}

/// Each task's bill, given that the first prompt of the task before it is in the cache. The last task
/// stands before the first, so that sending every tool is never charged for a cold start.
pub(super) fn with_shared_starts(tasks: &[Played], table: &ToolTable, prices: &Prices) -> Vec<f64> {
    let tasks_before = tasks.iter().cycle().skip(tasks.len().saturating_sub(1));
    let bill = |(task, before): (&Played, &Played)| {
        let mut cached = table.tokens_of(shared_start(&task.first_list, &before.first_list));
        if task.first_list == before.first_list {
            cached += prices.system_tokens;
        }
        task.bill - (prices.fresh - prices.cached) * cached as f64
    };
    tasks.iter().zip(tasks_before).map(bill).collect()
}

fn shared_start<'a>(list: &'a [ToolNumber], other: &[ToolNumber]) -> &'a [ToolNumber] {
    &list[..list.iter().zip(other).take_while(|(a, b)| a == b).count()]
}
