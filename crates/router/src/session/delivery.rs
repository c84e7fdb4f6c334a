//! How does a step's list reach its model: as the request's tools, or by appending to the conversation?

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use toolcue_catalog::Tool;

use super::own_tools::{CALL_TOOL, call_tool, directory, search_tool};
use super::prompt::{Opening, Prompt, Sent, definition, fingerprint};
use super::usage::ModelCall;
use super::view::{Source, View};
use super::{Conversation, Session, Step, StepInput, StepReport};
use crate::tenants::Reader;
use crate::working_set::Market;
use crate::{AdapterMode, Api, Cache, Delivery, Hit, Provider, Shortlist};

/// No tokenizer is run on the messages. This is about right for English and for JSON.
const BYTES_PER_TOKEN: usize = 4;
/// Anthropic looks 20 blocks back from a mark for what an earlier request cached. Each added tool is a block, and a
/// step's reply and results take a few more. Any further tools wait for the next step.
const MAX_ADDED_AT_ONCE: usize = 12;

/// What is decided before a step's list is chosen.
pub(super) struct Plan<'a> {
    input: &'a StepInput<'a>,
    search_tool: Option<&'a str>,
    pub(super) market: Market,
    /// `None` if each request gets its list as its tools.
    prompt: Option<Prompt>,
    is_native: bool,
    is_unrouted: bool,
}

impl<'a> Plan<'a> {
    /// Also makes the view's limits fit the model.
    pub(super) fn new(
        session: &'a Session,
        conversation: &mut Conversation,
        view: &mut View,
        input: &'a StepInput<'a>,
    ) -> Self {
        let (options, name) = (session.options(), input.model.map_or("", |model| &model.name));
        let mut rules = view.limits.rules_of(name);
        let is_warm = |reader| match &session.source {
            Source::Run(run) => run.tenants.warmth.is_warm(name, reader),
            Source::Router(_) => true,
        };
        if !is_warm(Reader::Later) {
            (rules.cached, rules.fresh) = (1.0, 1.0);
        }
        let is_native = input
            .model
            .is_some_and(|model| model.can_add_tools && model.api != Api::Chat && rules.adds_tools);
        let is_free_of_limit = match input.model {
            Some(model) => model.api == Api::Responses && rules.adds_tools,
            None => !matches!(view.limits.form.provider, Provider::Mcp | Provider::OpenAi),
        };
        let asks_to_append = view.limits.working_set == Some(Delivery::Inline) || rules.binds_thinking;
        // An agent's own `call_tool` leaves no way to run a tool that came as text.
        let appends = input.model.is_some()
            && asks_to_append
            && (is_native || !conversation.access.list.contains(CALL_TOOL));
        if let Some(delivery) = &mut view.limits.working_set {
            *delivery = if appends { Delivery::Inline } else { Delivery::List };
        }
        let taken = input.other_tools + input.passed.len() + 1 + usize::from(appends && !is_native);
        let room = if is_free_of_limit {
            usize::MAX
        } else {
            rules.max_tools.saturating_sub(taken)
        };

        let mut prompt =
            (appends && options.mode == AdapterMode::Narrow).then(|| conversation.prompt(input.states));
        if let Some(prompt) = &mut prompt {
            // Another model may not take the form in which tools were added so far.
            if prompt
                .opening()
                .is_some_and(|opening| opening.is_native != is_native)
            {
                prompt.0.clear();
            }
            if conversation.shown.is_none() && prompt.opening().is_some() {
                let tool = |(name, _)| view.tool(name).cloned().unwrap_or_else(|| Tool::new(name, ""));
                let mut seen = HashSet::new();
                conversation.shown = Some(
                    prompt
                        .defined()
                        .filter(|&(name, _)| seen.insert(name))
                        .map(tool)
                        .collect(),
                );
            }
        }
        // The key is random, and stays with the conversation across restarts.
        let is_drawn = (conversation.position.task as f64) < options.unrouted * u64::MAX as f64;
        let opening = prompt.as_ref().and_then(Prompt::opening);
        Self {
            input,
            search_tool: options.search_tool(),
            market: Market {
                rules,
                is_warm: is_warm(Reader::First),
                conversation_tokens: input.message_bytes.map(|bytes| bytes / BYTES_PER_TOKEN),
                max_listed: if appends { usize::MAX } else { room },
                max_core: room,
                opens_prompt: prompt.is_some() && opening.is_none(),
            },
            is_unrouted: opening.map_or(is_drawn && view.allowed().count() <= room, |opening| {
                opening.is_unrouted
            }),
            prompt,
            is_native,
        }
    }

    pub(super) fn deliver(
        mut self,
        conversation: &mut Conversation,
        view: &View,
        list: &Shortlist,
        report: StepReport,
    ) -> Step {
        conversation.position.sent = None;
        conversation.position.prompt_has_list = false;
        let Some(search_name) = self.search_tool else {
            return self.send_everything(conversation, view, Some(report));
        };
        let (mut step, mut call) = (Step::default(), self.model_call(view, &report));
        match self.prompt.take() {
            Some(prompt) => step = self.append(prompt, conversation, (view, list), search_name, &mut call),
            None => {
                let listed = if self.is_unrouted {
                    Vec::from_iter(view.allowed().map(Tool::name))
                } else {
                    list.names()
                };
                let directory = if listed.len() == view.allowed().count() {
                    ""
                } else {
                    view.directory()
                };
                step.own_tools = vec![definition(&search_tool(search_name, directory), self.input.shape)];
                let (passed, required) = (
                    allowed(view, self.input.passed),
                    allowed(view, self.input.required),
                );
                step.send = distinct(passed.chain(listed).chain(required));
                step.mark_after = list
                    .hits()
                    .iter()
                    .take_while(|hit| list.is_shared(hit))
                    .last()
                    .map(|hit| hit.name().to_owned());
                call.tool_tokens += directory.len() / BYTES_PER_TOKEN;
            }
        }
        let needs_marks = self.market.rules.cache == Cache::Marks
            && self.input.model.is_some_and(|model| model.api == Api::Messages);
        step.mark_after =
            needs_marks.then(|| step.mark_after.take().unwrap_or_else(|| search_name.to_owned()));
        conversation.awaited = Some(call);
        Step {
            report: Some(report),
            ..step
        }
    }

    /// For a mode that leaves the request as the application made it, but for the tools that are denied.
    pub(super) fn send_everything(
        &self,
        conversation: &mut Conversation,
        view: &View,
        report: Option<StepReport>,
    ) -> Step {
        conversation.awaited = Some(ModelCall {
            model: String::new(),
            rules: view
                .limits
                .rules_of(self.input.model.map_or("", |model| &model.name)),
            reader: None,
            tool_tokens: 0,
            changed_tools: false,
            catalog_tokens: 0,
            follows_search: false,
            is_unrouted: true,
        });
        Step {
            send: conversation.access.allowed_names().map(str::to_owned).collect(),
            report,
            ..Step::default()
        }
    }

    fn model_call(&self, view: &View, report: &StepReport) -> ModelCall {
        let model = self
            .input
            .model
            .map_or_else(String::new, |model| model.name.clone());
        let is_kept = report.added.is_empty() && report.removed.is_empty();
        ModelCall {
            rules: view.limits.rules_of(&model),
            model,
            reader: is_kept.then_some(Reader::Later),
            tool_tokens: report.tokens,
            changed_tools: !is_kept,
            catalog_tokens: report.catalog_tokens,
            follows_search: !report.searches.is_empty(),
            is_unrouted: self.is_unrouted,
        }
    }

    /// Adds to the prompt the listed tools that it lacks, and gives all of it.
    fn append(
        &self,
        mut prompt: Prompt,
        conversation: &mut Conversation,
        (view, list): (&View, &Shortlist),
        search_name: &str,
        call: &mut ModelCall,
    ) -> Step {
        let (input, rules) = (self.input, self.market.rules);
        let mut sent = Sent {
            step: conversation.position.model_calls,
            ..Sent::default()
        };
        let passed: HashSet<&str> = allowed(view, input.passed).collect();
        let required = Vec::from_iter(input.required.iter().filter_map(|name| view.tool(name)));
        // What a search has promised comes first, in case some tools must wait.
        let found = conversation.finds.iter().filter_map(|find| view.tool(&find.name));
        let found = Vec::from_iter(found.filter(|tool| conversation.shown().contains(tool)));
        let mut wanted = [
            required.clone(),
            found,
            list.hits().iter().map(Hit::tool).collect(),
        ]
        .concat();
        if self.is_unrouted {
            wanted = view.allowed().collect();
        }
        let mut seen = passed.clone();
        wanted.retain(|tool| seen.insert(tool.name()));
        let opens = prompt.opening().is_none();
        if opens {
            let listed = self.first_tools(view, list, &wanted, &required);
            let is_listed: HashSet<&str> = listed
                .iter()
                .map(|tool| tool.name())
                .chain(passed.iter().copied())
                .collect();
            // With a cache of any common start, the directory must not differ by the request either.
            let is_shared: HashSet<_> = list
                .hits()
                .iter()
                .filter(|hit| list.is_shared(hit) && is_listed.contains(hit.name()))
                .map(|hit| hit.id)
                .collect();
            let directory = directory(&view.snapshot, |tool| {
                !self.is_unrouted && view.filter.admits(tool) && !is_shared.contains(&tool)
            });
            let own_tools = [
                Some(search_tool(search_name, &directory)),
                (!self.is_native).then(call_tool),
            ];
            sent.opening = Some(Opening {
                is_native: self.is_native,
                is_unrouted: self.is_unrouted,
                shared: if self.is_unrouted {
                    listed.len()
                } else {
                    is_shared.len()
                },
                own_tools: own_tools
                    .iter()
                    .flatten()
                    .map(|tool| definition(tool, input.shape))
                    .collect(),
                tools: listed.iter().map(|tool| definition(tool, input.shape)).collect(),
                ..Opening::default()
            });
            sent.defined = listed
                .iter()
                .map(|tool| (tool.name().to_owned(), conversation.fingerprint(tool)))
                .collect();
            wanted.retain(|tool| !is_listed.contains(tool.name()));
        }

        let defined: HashMap<&str, u64> = prompt.defined().collect();
        wanted.retain(|tool| defined.get(tool.name()) != Some(&conversation.fingerprint(tool)));
        let (changed, mut new): (Vec<&Tool>, Vec<&Tool>) =
            wanted.iter().partition(|tool| defined.contains_key(tool.name()));
        drop(defined);
        let most = if self.is_native && rules.cache == Cache::Marks && !opens {
            MAX_ADDED_AT_ONCE.max(conversation.finds.len())
        } else {
            usize::MAX
        };
        conversation.position.prompt_has_list =
            view.limits.working_set.is_some() && new.len() <= most && view.limits.size == Default::default();
        new.truncate(most);
        sent.add(&new, &changed, input.shape, self.is_native);

        let costs = view.snapshot.costs(&view.filter);
        let tokens = |name: &str| {
            view.snapshot
                .index
                .position(name)
                .map_or(0, |tool| costs.each[tool as usize])
        };
        call.changed_tools = opens;
        call.reader = Some(if opens { Reader::First } else { Reader::Later });
        if opens || !sent.defined.is_empty() {
            let (packed, sent) = (sent.pack(), Arc::new(sent));
            conversation.remember(packed, Arc::clone(&sent));
            prompt.0.push((input.states.len(), sent));
        }

        let mut step = Step {
            additions: prompt.additions(),
            ..Step::default()
        };
        let shared = prompt.opening().map_or(0, |opening| opening.shared);
        step.mark_after = prompt
            .listed()
            .take(shared)
            .last()
            .map(|((name, _), _)| name.clone());
        step.own_tools = prompt
            .opening()
            .map(|opening| opening.own_tools.clone())
            .unwrap_or_default();
        call.tool_tokens = prompt.defined().map(|(name, _)| tokens(name)).sum::<usize>()
            + prompt.opening().map_or(0, Opening::own_bytes) / BYTES_PER_TOKEN;
        for ((name, then), definition) in prompt.listed() {
            // Only a framework has a definition of its own to send.
            if input.shape != Provider::Mcp
                || view
                    .tool(name)
                    .is_none_or(|tool| conversation.fingerprint(tool) != *then)
            {
                step.kept.insert(name.clone(), definition.clone());
            }
        }
        // A provider forces only a tool that is in the request's own list. One that binds its thinking forces none.
        let forced = required
            .iter()
            .map(|tool| tool.name())
            .filter(|_| !rules.binds_thinking);
        step.send = distinct(
            prompt
                .listed()
                .map(|((name, _), _)| name.as_str())
                .chain(allowed(view, input.passed))
                .chain(forced),
        );
        step
    }

    /// The tools of the request's own list, which stay for the whole conversation.
    fn first_tools<'t>(
        &self,
        view: &View,
        list: &'t Shortlist,
        wanted: &[&'t Tool],
        required: &[&'t Tool],
    ) -> Vec<&'t Tool> {
        let mut listed = Vec::from_iter(
            list.hits()
                .iter()
                .filter(|hit| list.is_shared(hit) && !self.is_unrouted)
                .map(Hit::tool),
        );
        listed.retain(|tool| wanted.contains(tool));
        // A tool in the request's own list is the surer way than text. It costs little unless it keeps conversations
        // from sharing the cache of their tools.
        let costs_little = !self.is_native && self.market.rules.cache != Cache::Messages;
        let takes_all = self.is_unrouted || view.limits.working_set.is_none() || costs_little;
        let others = Vec::from_iter(
            wanted
                .iter()
                .filter(|tool| (takes_all || required.contains(tool)) && !listed.contains(tool)),
        );
        listed.extend(others);
        listed.truncate(self.market.max_core);
        listed
    }
}

impl Conversation {
    fn fingerprint(&mut self, tool: &Tool) -> u64 {
        match self.fingerprints.get(tool.name()) {
            Some((known, fingerprint)) if known == tool => *fingerprint,
            _ => {
                self.fingerprints
                    .entry_ref(tool.name())
                    .insert((tool.clone(), fingerprint(tool)))
                    .get()
                    .1
            }
        }
    }
}

fn allowed<'a>(view: &View, names: &'a [String]) -> impl Iterator<Item = &'a str> {
    names
        .iter()
        .map(String::as_str)
        .filter(|name| view.tool(name).is_some())
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut seen = HashSet::new();
    names
        .filter(|&name| seen.insert(name))
        .map(str::to_owned)
        .collect()
}
