//! What a model call really cost, by the usage in its reply.

use toolcue_cooccur::internal::{BilledCall, record_usage};

use super::Session;
use super::view::Source;
use crate::tenants::Reader;
use crate::{Error, ModelRules, Usage};

/// What a step knew of the model call that it was for.
#[derive(Clone)]
pub(super) struct ModelCall {
    pub(super) model: String,
    pub(super) rules: ModelRules,
    /// `None` if the request changed what the one before it sent, so that a miss says nothing of the cache.
    pub(super) reader: Option<Reader>,
    /// The tokens of the tools that the prompt defines, and those of all allowed tools.
    pub(super) tool_tokens: usize,
    pub(super) catalog_tokens: usize,
    pub(super) changed_tools: bool,
    pub(super) follows_search: bool,
    pub(super) is_unrouted: bool,
}

impl Session {
    /// Records the tokens of the model call that the last [step](Self::step) was for. An adapter also learns from
    /// them whether the provider's cache is warm. Usage with no input is taken to be unknown.
    pub fn record_usage(&self, usage: Usage) -> Result<(), Error> {
        let mut conversation = self.lock();
        let Some(call) = conversation.awaited.take().filter(|_| usage.input() > 0) else {
            return Ok(());
        };
        if let (Source::Run(run), Some(reader)) = (&self.source, call.reader) {
            run.tenants.warmth.observe(&call.model, reader, usage);
        }
        let millionths = |price: f64| (price * 1e6).round() as u64;
        let billed = BilledCall {
            fresh: usage.fresh,
            cached: usage.cached,
            written: usage.written,
            output: usage.output,
            cached_price: millionths(call.rules.cached),
            written_price: millionths(call.rules.fresh),
            dollar_price: call.rules.dollars.map_or(0, millionths),
            tool_tokens: call.tool_tokens as u64,
            changed_tools: call.changed_tools,
            catalog_tokens: call.catalog_tokens as u64,
            follows_search: call.follows_search,
            unrouted: call.is_unrouted,
        };
        self.store(|| record_usage(&self.recorder(&conversation), conversation.position.task, billed))
    }
}
