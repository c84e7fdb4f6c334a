//! What holding a tool, missing one and changing the list are expected to cost. The unit is that of [`Prices`].

use crate::{Delivery, Limits, ModelRules, Prices, Provider};

/// What is known of the provider and the prompt at one model call.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Market {
    pub(crate) rules: ModelRules,
    /// Whether a conversation finds in the cache what the ones before it began with.
    pub(crate) is_warm: bool,
    /// The tokens of the prompt after its tools, if the messages are seen.
    pub(crate) conversation_tokens: Option<usize>,
    /// The most tools that the list may hold, pins included, and the most that may stand in the request's own list.
    pub(crate) max_listed: usize,
    pub(crate) max_core: usize,
    /// Whether this list opens a prompt, whose start other conversations can share.
    pub(crate) opens_prompt: bool,
}

impl Market {
    /// For a model of which only the shape of its tools is known.
    pub(crate) fn unknown(limits: &Limits) -> Self {
        let rules = limits.rules_of(if limits.form.provider == Provider::Anthropic {
            "claude-unknown"
        } else {
            ""
        });
        // One place is left for a search tool.
        let most = if limits.form.provider == Provider::OpenAi {
            rules.max_tools - 1
        } else {
            usize::MAX
        };
        Self {
            rules,
            is_warm: true,
            conversation_tokens: None,
            max_listed: most,
            max_core: most,
            opens_prompt: false,
        }
    }
}

/// The costs at one point of one conversation.
#[derive(Debug, Clone, Copy)]
pub(super) struct ExpectedCosts {
    pub(super) rules: ModelRules,
    pub(super) prices: Prices,
    pub(super) delivery: Delivery,
    /// The model calls still to come, this one included.
    pub(super) calls_left: f64,
    /// The tokens of the prompt after its tools.
    pub(super) conversation: f64,
}

impl ExpectedCosts {
    /// Carrying tokens that are in the cache, to the conversation's end.
    pub(super) fn keep(&self, tokens: usize) -> f64 {
        tokens as f64 * self.rules.cached * self.calls_left
    }

    /// The same for tokens that are not in it yet.
    pub(super) fn add(&self, tokens: usize) -> f64 {
        self.keep(tokens) + self.resend(tokens as f64)
    }

    /// What tokens cost more, once, for having lost their place in the cache.
    pub(super) fn resend(&self, tokens: f64) -> f64 {
        tokens * (self.rules.fresh - self.rules.cached)
    }

    /// What any change to the list costs now, apart from the tools themselves.
    pub(super) fn change(&self) -> f64 {
        self.change_at(self.conversation)
    }

    /// A miss halfway through what is left: its own price, the model call that searches, and the change.
    pub(super) fn miss(&self) -> f64 {
        let conversation = self.conversation + self.calls_left / 2.0 * self.prices.step_tokens as f64;
        self.prices.miss + self.rules.cached * conversation + self.change_at(conversation)
    }

    fn change_at(&self, conversation: f64) -> f64 {
        match self.delivery {
            Delivery::List => self.resend(conversation),
            Delivery::Inline => 0.0,
        }
    }
}
