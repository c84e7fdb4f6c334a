//! What holding a tool, missing one and changing the list are expected to cost. The unit is that of [`Prices`].

use crate::{Delivery, Prices, Transcript};

/// The costs at one point of one conversation.
#[derive(Debug, Clone, Copy)]
pub(super) struct ExpectedCosts {
    prices: Prices,
    delivery: Delivery,
    /// The model calls still to come, this one included.
    calls_left: f64,
    /// The tokens of the prompt after its tools.
    conversation: f64,
}

impl ExpectedCosts {
    pub(super) fn new(prices: Prices, delivery: Delivery, calls_left: f32, so_far: &Transcript) -> Self {
        let steps: usize = so_far.turns.iter().map(|turn| turn.steps().count()).sum();
        let conversation = prices.system_tokens as f64 + steps as f64 * prices.step_tokens as f64;
        Self {
            prices,
            delivery,
            calls_left: f64::from(calls_left),
            conversation,
        }
    }

    /// Carrying tokens that are in the cache, to the conversation's end.
    pub(super) fn keep(&self, tokens: usize) -> f64 {
        tokens as f64 * self.prices.cached * self.calls_left
    }

    /// The same for tokens that are not in it yet.
    pub(super) fn add(&self, tokens: usize) -> f64 {
        self.keep(tokens) + self.resend(tokens as f64)
    }

    /// What tokens cost more, once, for having lost their place in the cache.
    pub(super) fn resend(&self, tokens: f64) -> f64 {
        tokens * (self.prices.fresh - self.prices.cached)
    }

    /// What any change to the list costs now, apart from the tools themselves.
    pub(super) fn change(&self) -> f64 {
        self.change_at(self.conversation)
    }

    /// A miss halfway through what is left: its own price, the model call that searches, and the change.
    pub(super) fn miss(&self) -> f64 {
        let conversation = self.conversation + self.calls_left / 2.0 * self.prices.step_tokens as f64;
        self.prices.miss + self.prices.cached * conversation + self.change_at(conversation)
    }

    fn change_at(&self, conversation: f64) -> f64 {
        match self.delivery {
            Delivery::List => self.resend(conversation),
            Delivery::Inline => 0.0,
        }
    }
}
