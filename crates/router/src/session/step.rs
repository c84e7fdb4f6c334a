//! One model call: from a framework's messages to the tools that the model gets.

use std::sync::Arc;

use hashbrown::HashSet;
use toolcue_catalog::Tool;
use toolcue_cooccur::Transcript;
use toolcue_cooccur::internal::{ShownList, record_list};

use super::view::{Source, View};
use super::{ChangeReason, Conversation, Session, StepReport, route};
use crate::{AdapterMode, Delivery, Error, Limits, Provider, ToolList};

/// A step does not know its model, so a working set keeps to what OpenAI's Chat Completions API takes.
const MAX_TOOLS_IN_A_REQUEST: usize = 128;

/// What a framework knows before a model call.
#[derive(Debug, Clone, Copy)]
pub struct StepInput<'a> {
    /// The conversation so far, as `toolcue_traces::read_messages` gives it. Leave out summaries that come in
    /// the user's role. Calls of the search tool and of unknown tools may stay.
    pub messages: &'a Transcript,
    /// An id of the latest request, where the framework has one. Otherwise requests are counted.
    pub turn: Option<&'a str>,
    /// Every [`Session::state`] that the messages hold, in order. If another process gave the latest, the
    /// conversation goes on from there, with the same list.
    pub states: &'a [String],
    /// The tools of an adapter's run, if it brings its own.
    pub tools: Option<&'a Arc<ToolList>>,
    /// For an agent that runs inside another's tool call, a name that tells its reports from its parent's.
    pub subagent: Option<&'a str>,
    /// Tools that are sent first whatever the router says, as those that the provider loads on demand.
    pub passed: &'a [String],
    /// Tools that this model call must have, as for a `tool_choice`.
    pub required: &'a [String],
    /// How many tools the request has beside the list's, the search tool included.
    pub other_tools: usize,
    /// Whether this model takes tools inside the conversation. If not, inline delivery gives way to a list.
    pub can_reveal: bool,
    /// Records the calls of the messages' last step, for a caller that has no tool hook.
    pub records_calls: bool,
}

impl<'a> StepInput<'a> {
    /// These messages, and nothing else.
    pub fn new(messages: &'a Transcript) -> Self {
        Self {
            messages,
            turn: None,
            states: &[],
            tools: None,
            subagent: None,
            passed: &[],
            required: &[],
            other_tools: 0,
            can_reveal: false,
            records_calls: false,
        }
    }
}

/// What to do about one model call. Keep [`Session::state`] with the model's reply.
#[derive(Debug, Clone)]
pub struct Step {
    /// The tools that the model may call, in the order to send them in, after the search tool.
    pub send: Vec<String>,
    /// Under inline delivery, those of `send` that are new at this point of the conversation. Reveal them
    /// there, now and in every later request, and leave them out of the request's own tools.
    pub reveal: Vec<String>,
    /// `None` if nothing was routed, as under [`AdapterMode::Record`].
    pub report: Option<StepReport>,
}

impl Session {
    /// Call before each model call. It finds a new request in the messages, so there is no need to [ask](Self::ask).
    ///
    /// It fails for settings that cannot be met: a bad pattern, pins over the budget, or a tool that has the search
    /// tool's name.
    pub fn step(&self, input: StepInput<'_>, limits: &Limits) -> Result<Step, Error> {
        let conversation = &mut *self.lock();
        let mut view = self.view(conversation, input.tools, limits)?;
        if let Some(name) = self
            .options()
            .search_tool()
            .filter(|name| conversation.access.list.contains(name))
        {
            let reason =
                format!("the agent has its own tool {name:?}; give toolcue's another name with search_tool=");
            return Err(Error::setting("search_tool", reason));
        }
        self.catch_up(conversation, &view, &input, input.records_calls);
        self.follow(conversation, &view, &input)?;

        let mode = self.options().mode;
        self.fit_to_model(&mut view, &input);
        let report = (mode != AdapterMode::Record)
            .then(|| self.list(conversation, &view, &input))
            .transpose()?;
        let mut step = Step {
            send: Vec::new(),
            reveal: Vec::new(),
            report,
        };
        match &step.report {
            Some(report) if mode == AdapterMode::Narrow => {
                if view.limits.working_set == Some(Delivery::Inline) && report.reason != ChangeReason::First {
                    step.reveal.clone_from(&report.added);
                }
                let mut seen = HashSet::new();
                let is_allowed = |name: &&String| view.tool(name).is_some();
                let names = input
                    .passed
                    .iter()
                    .filter(is_allowed)
                    .chain(&report.tools)
                    .chain(input.required.iter().filter(is_allowed));
                step.send = names.filter(|&name| seen.insert(name)).cloned().collect();
            }
            _ => step.send = conversation.access.allowed_names().map(str::to_owned).collect(),
        }
        conversation.position.begin_step(&input);
        conversation.save();
        if let Source::Run(run) = &self.source
            && let Some((pool, key)) = &run.pooled
        {
            pool.set_size(key, conversation.text_bytes());
        }
        Ok(step)
    }

    fn fit_to_model(&self, view: &mut View, input: &StepInput<'_>) {
        let limits = &mut view.limits;
        if limits.working_set == Some(Delivery::Inline) && !input.can_reveal {
            limits.working_set = Some(Delivery::List);
            let warning =
                "toolcue sends the working set as a list, since this model cannot be given tools inline";
            self.notices()
                .inspect(|notices| notices.warn("inline", || warning.to_owned()));
        }
        let may_be_openai = matches!(limits.form.provider, Provider::Mcp | Provider::OpenAi);
        if limits.working_set == Some(Delivery::List) && limits.size.k.is_none() && may_be_openai {
            // A shadow's request lacks the search tool that the real one would have.
            let shadow = self.options().mode == AdapterMode::Shadow;
            let taken = input.other_tools + usize::from(shadow) + view.filter.pins.len();
            limits.size.k = Some(MAX_TOOLS_IN_A_REQUEST.saturating_sub(taken));
        }
    }

    /// Routes, and records and reports how the list came to be.
    fn list(
        &self,
        conversation: &mut Conversation,
        view: &View,
        input: &StepInput<'_>,
    ) -> Result<StepReport, Error> {
        let (shadow, is_working_set) = (
            self.options().mode == AdapterMode::Shadow,
            view.limits.working_set.is_some(),
        );
        let missed = std::mem::take(&mut conversation.missed);
        // In shadow mode, a tool that was missed is one that the model would have searched for. Taken in like a find,
        // a required tool changes a working set once, and not again when it is let go.
        let owed = missed
            .iter()
            .filter(|_| shadow)
            .chain(input.required.iter().filter(|_| is_working_set));
        owed.filter(|name| view.tool(name).is_some())
            .for_each(|name| conversation.take_in(name));
        let has_finds = conversation.new_finds().next().is_some();
        let (is_first, before) = (conversation.shown.is_none(), conversation.shown().to_vec());

        let shortlist = route(view, conversation)?;

        let (tools, previous) = (shortlist.names(), Vec::from_iter(before.iter().map(Tool::name)));
        let reason = if is_first {
            ChangeReason::First
        } else if conversation.shown() == before {
            ChangeReason::Kept
        } else if before.iter().any(|tool| view.tool(tool.name()) != Some(tool)) {
            ChangeReason::Tools
        } else if has_finds {
            ChangeReason::Search
        } else if conversation
            .transcript
            .turns
            .last()
            .is_none_or(|turn| turn.calls.is_empty())
        {
            ChangeReason::Request
        } else {
            ChangeReason::Calls
        };
        let costs = shortlist.evidence.text.costs();
        let report = StepReport {
            conversation: match (&self.shared.name, input.subagent) {
                (Some(name), Some(subagent)) => Some(format!("{name}/{subagent}")),
                (name, _) => name.clone(),
            },
            number: conversation.position.model_calls.saturating_add(1),
            added: only_in(&tools, &previous),
            removed: only_in(&previous, &tools),
            tools: tools.into_iter().map(str::to_owned).collect(),
            reason,
            tokens: shortlist
                .hits()
                .iter()
                .map(|hit| costs.each[hit.id as usize])
                .sum(),
            catalog_tokens: costs.total,
            searches: std::mem::take(&mut conversation.searches),
            missed,
            shadow,
        };
        let list = ShownList {
            task: conversation.position.task,
            tools: report.tools.len() as u64,
            tokens: report.tokens as u64,
            catalog_tokens: report.catalog_tokens as u64,
            searches: report.searches.len() as u64 + u64::from(shadow && !report.missed.is_empty()),
            shadow,
        };
        self.store(|| record_list(&mut self.shared.recorder(conversation), list))?;
        Ok(report)
    }
}

fn only_in(names: &[&str], others: &[&str]) -> Vec<String> {
    if names == others {
        return Vec::new();
    }
    let others: HashSet<&str> = others.iter().copied().collect();
    let own = names.iter().filter(|name| !others.contains(*name));
    own.map(|&name| name.to_owned()).collect()
}
