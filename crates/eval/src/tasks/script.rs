//! A recorded session as the model calls that it needs.

use toolcue::{Prices, Transcript};

use super::search::{ToolNumber, ToolTable};
use crate::evaluation::before_its_calls;

/// The tokens by which a turn's reply with the next request grows a conversation.
const REPLY_TOKENS: usize = 200;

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

    /// Brings the transcript to where it stood before this step.
    pub(super) fn advance(&self, so_far: &mut Transcript, step: &ScriptStep) {
        let turn = &self.session.turns[step.turn];
        if so_far.turns.len() <= step.turn {
            so_far.turns.push(before_its_calls(turn));
        }
        let calls = &mut so_far.turns[step.turn].calls;
        calls.extend_from_slice(&turn.calls[calls.len()..step.calls_before]);
    }
}
