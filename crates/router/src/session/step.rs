//! Which calls are one step, where the model's calls cannot be seen and only their timing can.

use toolcue_cooccur::internal::{CONTEXT_BYTES, head};
use toolcue_cooccur::{Call, Outcome, Placement};

use super::Conversation;

/// A call that has begun and has no result yet.
#[derive(Debug)]
#[must_use]
pub struct PendingCall {
    tool: String,
    placement: Placement,
    /// How many steps the conversation had when the call began.
    steps_before: u64,
    result: String,
}

impl PendingCall {
    /// Takes the start of the call's result, for the conversation's later searches. It is never recorded.
    pub fn set_result(&mut self, text: &str) {
        head(text, CONTEXT_BYTES).clone_into(&mut self.result);
    }
}

impl Conversation {
    /// Notes where the model saw a tool that it is about to call. `tool` is its exact name in the catalog.
    pub fn begin_call(&self, tool: &str) -> PendingCall {
        PendingCall {
            tool: tool.to_owned(),
            placement: self.placement(tool),
            steps_before: self.steps(),
            result: String::new(),
        }
    }

    /// Adds the call to the conversation, and returns it for the recorder. Record calls in this order.
    #[must_use]
    pub fn finish_call(&mut self, pending: PendingCall, outcome: Outcome) -> Call {
        let mut call = Call::new(pending.tool, outcome);
        call.placement = pending.placement;
        // A call that began before the latest step's result came cannot have been chosen because of it.
        if self.steps() > pending.steps_before {
            call = call.together();
        }
        let mut with_result = call.clone();
        with_result.result = pending.result;
        self.add_call(with_result);
        call
    }
}
