//! One policy, billed under both kinds of traffic. toolcue's policies drive a session, as an adapter does.

use std::sync::Arc;

use hashbrown::HashSet;
use serde_json::{Value, json};
use toolcue::internal::{per_step_limits, working_set_limits};
use toolcue::{
    Adapter, AdapterOptions, Delivery, Error, Limits, Model, Router, Scope, Session, StepInput, Transcript,
};

use super::bill::{BYTES_PER_TOKEN, Block, Provider, Traffic};
use super::report::Policy;
use super::script::Script;
use super::search::{ToolNumber, ToolTable};
use crate::evaluation::before_its_turns;

/// A second search may be needed, since the first may have displaced some tools. If a budget cannot hold all of a
/// step's tools, a third would not help.
const MAX_SEARCHES_OF_STEP: usize = 2;
/// The tokens of the model's call to search, and of a search tool and a call tool that have no directory.
const SEARCH_CALL_TOKENS: usize = 50;
const PLAIN_SEARCH_TOOLS: Block = Block { id: 0, tokens: 200 };

pub(super) struct Player {
    policy: Policy,
    /// The traffic whose usage its sessions are told.
    traffic: Traffic,
    adapter: Adapter,
    /// One for each kind of traffic.
    providers: [Provider; 2],
    model: Model,
    system: Block,
    /// How many messages it has made up. Each is like no other.
    messages: u64,
}

/// One task under one policy.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Played {
    /// One for each kind of traffic.
    pub(super) bills: [f64; 2],
    pub(super) model_calls: usize,
    pub(super) searches: usize,
    pub(super) list_changes: usize,
    pub(super) tool_tokens: usize,
}

/// One task's request, as it stands.
struct Request {
    session: Session,
    so_far: Transcript,
    states: Vec<String>,
    tools: Arc<[Block]>,
    /// What `tools` was made from: toolcue's own tools, and the names of the others.
    listed: (Vec<Value>, Vec<String>),
    messages: Vec<Block>,
    /// The tokens of the tools that stand among the messages.
    added_tokens: usize,
    callable: HashSet<ToolNumber>,
}

impl Player {
    pub(super) fn new(
        (policy, traffic): (Policy, Traffic),
        router: &Router,
        limits: &Limits,
        model: &Model,
    ) -> Result<Self, Error> {
        let providers = std::array::from_fn(|_| Provider::new(limits.rules_of(&model.name)));
        let system = Block {
            id: 1,
            tokens: toolcue::internal::prices_of(limits).system_tokens,
        };
        let limits = match policy {
            Policy::WorkingSetList => working_set_limits(limits, Delivery::List),
            Policy::WorkingSetInline => working_set_limits(limits, Delivery::Inline),
            _ => per_step_limits(limits),
        };
        let options = AdapterOptions {
            records: false,
            ..AdapterOptions::default()
        };
        Ok(Self {
            policy,
            traffic,
            adapter: Adapter::new(router, limits, options)?,
            providers,
            model: model.clone(),
            system,
            messages: 1,
        })
    }

    pub(super) fn play(&mut self, script: &Script, table: &ToolTable) -> Result<Played, Error> {
        self.providers[Traffic::Quiet as usize].expire();
        let mut request = Request {
            session: self.adapter.session(None, None, Scope::default()),
            so_far: before_its_turns(script.session),
            states: Vec::new(),
            tools: match self.policy {
                Policy::EveryTool => table.blocks.clone().into(),
                Policy::SearchAlone => [PLAIN_SEARCH_TOOLS].into(),
                _ => Arc::default(),
            },
            listed: Default::default(),
            messages: vec![self.system],
            added_tokens: 0,
            callable: HashSet::new(),
        };
        let mut played = Played::default();
        for step in &script.steps {
            script.advance(&mut request.so_far, step);
            if step.calls_before == 0 {
                self.grow(
                    &mut request,
                    script.session.turns[step.turn].request.len() / BYTES_PER_TOKEN,
                );
            }
            self.model_call(&mut request, &mut played, table)?;
            for _ in 0..MAX_SEARCHES_OF_STEP {
                let missing = Vec::from_iter(
                    step.tools
                        .iter()
                        .copied()
                        .filter(|tool| !request.callable.contains(tool)),
                );
                if missing.is_empty() || matches!(self.policy, Policy::EveryTool | Policy::NoTools) {
                    break;
                }
                played.searches += 1;
                missing
                    .into_iter()
                    .try_for_each(|tool| self.search(&mut request, tool, table))?;
                self.model_call(&mut request, &mut played, table)?;
            }
            self.grow(&mut request, step.growth);
        }
        Ok(played)
    }

    fn grow(&mut self, request: &mut Request, tokens: usize) {
        self.messages += 1;
        request.messages.push(Block {
            id: self.messages,
            tokens,
        });
    }

    /// The scripted model knows the name of the tool that it lacks.
    fn search(&mut self, request: &mut Request, tool: ToolNumber, table: &ToolTable) -> Result<(), Error> {
        let tokens = if self.policy == Policy::SearchAlone {
            let found = table.search(tool);
            request.callable.extend(found);
            let tokens = found.iter().map(|&tool| table.blocks[tool].tokens).sum();
            request.added_tokens += tokens;
            tokens
        } else {
            request
                .session
                .answer_search(table.name(tool), &request.session.limits())?
                .len()
                / BYTES_PER_TOKEN
        };
        self.grow(request, SEARCH_CALL_TOKENS + tokens);
        Ok(())
    }

    fn model_call(
        &mut self,
        request: &mut Request,
        played: &mut Played,
        table: &ToolTable,
    ) -> Result<(), Error> {
        if matches!(
            self.policy,
            Policy::PerStep | Policy::WorkingSetList | Policy::WorkingSetInline
        ) {
            let before = Arc::clone(&request.tools);
            self.step(request, table)?;
            let is_same = before
                .iter()
                .map(|tool| tool.id)
                .eq(request.tools.iter().map(|tool| tool.id));
            played.list_changes += usize::from(played.model_calls > 0 && !is_same);
        }
        for traffic in [Traffic::Busy, Traffic::Quiet] {
            let provider = &mut self.providers[traffic as usize];
            let usage = provider.request(&request.tools, &request.messages);
            played.bills[traffic as usize] += provider.price(usage);
            if traffic == self.traffic {
                request.session.record_usage(usage)?;
            }
        }
        played.model_calls += 1;
        played.tool_tokens +=
            request.added_tokens + request.tools.iter().map(|tool| tool.tokens).sum::<usize>();
        Ok(())
    }

    fn step(&mut self, request: &mut Request, table: &ToolTable) -> Result<(), Error> {
        let input = StepInput {
            states: &request.states,
            model: Some(&self.model),
            message_bytes: Some(
                BYTES_PER_TOKEN * request.messages.iter().map(|block| block.tokens).sum::<usize>(),
            ),
            records_calls: true,
            ..StepInput::new(&request.so_far)
        };
        let step = request.session.step(input, &request.session.limits())?;
        let listed = (step.own_tools, step.send);
        if listed != request.listed {
            let numbers = Vec::from_iter(listed.1.iter().filter_map(|name| table.number(name)));
            let own = Block::of(&json!(listed.0).to_string());
            request.tools = [own]
                .into_iter()
                .chain(numbers.iter().map(|&tool| table.blocks[tool]))
                .collect();
            (request.listed, request.callable) = (listed, numbers.into_iter().collect());
        }
        for addition in &step.additions {
            request
                .callable
                .extend(addition.names.iter().filter_map(|name| table.number(name)));
            if addition.before == request.states.len() {
                let tokens = Block::of(&json!(addition.tools).to_string()).tokens
                    + Block::of(addition.text.as_deref().unwrap_or_default()).tokens;
                request.added_tokens += tokens;
                self.grow(request, tokens);
            }
        }
        request.states.extend(request.session.state());
        Ok(())
    }
}
