//! The gateway's own options, and their defaults.

use std::time::Duration;

use toolcue::Limits;
use toolcue::internal::{DEFAULT_CONFIDENCE, Selection};

/// Longer ones would overflow the clock.
pub(crate) const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);

const DEFAULT_TOOLS_PER_QUERY: usize = 5;
const DEFAULT_SEARCH_TOKENS: usize = 4_000;
const DEFAULT_PAUSE: Duration = Duration::from_secs(30 * 60);
const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_CALL_TIMEOUT: Duration = Duration::from_secs(10 * 60);

#[derive(Debug)]
pub(crate) struct Options {
    /// Which tools are allowed. Only its filters are set.
    pub(crate) filters: Limits,
    /// The tools that run only with the user's consent.
    pub(crate) ask: Vec<String>,
    /// The deny and ask rules that were found to match a server, and so need not match a tool.
    pub(crate) applied_rules: Vec<String>,
    /// The aliases and tags of `toolcue.toml`.
    pub(crate) settings: toolcue::Settings,
    /// Apart from the filters, since pins go on the tool list and not into searches.
    pub(crate) selection: Selection,
    /// The least score of a prediction. With `None` there are no predictions.
    pub(crate) confidence: Option<f32>,
    /// Calls without a handle start a new conversation after this long.
    pub(crate) pause: Duration,
    /// A server whose tools are known is started only when it is needed.
    pub(crate) lazy: bool,
    pub(crate) timeouts: Timeouts,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timeouts {
    /// To start and list tools.
    pub(crate) start: Duration,
    /// For a call to give a result or progress.
    pub(crate) call: Duration,
}

impl Options {
    /// The budget of one search.
    pub(crate) fn search_tokens(&self) -> usize {
        self.selection.budget.unwrap_or(DEFAULT_SEARCH_TOKENS)
    }

    /// The limits of one search. A `select:` gets as many tools as it names.
    pub(crate) fn search_limits(&self, queries: &[String]) -> Limits {
        let Selection {
            k, floor, distinct, ..
        } = self.selection;
        let mut k = k.unwrap_or(DEFAULT_TOOLS_PER_QUERY);
        for names in queries.iter().filter_map(|query| query.strip_prefix("select:")) {
            k = k.max(names.split(',').count());
        }
        let limits = self
            .filters
            .clone()
            .k(k)
            .tokens(self.search_tokens())
            .distinct(distinct);
        match floor {
            Some(floor) => limits.floor(floor),
            None => limits,
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            filters: Limits::new(),
            ask: Vec::new(),
            applied_rules: Vec::new(),
            settings: toolcue::Settings::default(),
            selection: Selection::default(),
            confidence: Some(DEFAULT_CONFIDENCE),
            pause: DEFAULT_PAUSE,
            lazy: false,
            timeouts: Timeouts {
                start: DEFAULT_START_TIMEOUT,
                call: DEFAULT_CALL_TIMEOUT,
            },
        }
    }
}
