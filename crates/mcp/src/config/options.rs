//! The gateway's own options, and their defaults.

use std::sync::Arc;
use std::time::Duration;

use toolcue::internal::{DEFAULT_CONFIDENCE, Selection, filters_only, prices_of};
use toolcue::{Embedder, Limits, Provider};

use super::entry::{Endpoint, Server};

/// A longer timeout would overflow the clock.
pub(crate) const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);

const DEFAULT_TOOLS_PER_QUERY: usize = 5;
const DEFAULT_SEARCH_TOKENS: usize = 4_000;
const DEFAULT_PAUSE: Duration = Duration::from_secs(30 * 60);
pub(super) const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_CALL_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// What holds for every user of a gateway.
pub struct Options {
    /// Patterns of the tools that run only with the user's consent.
    pub ask: Vec<String>,
    /// The tools that the user is asked about until they allow one for good.
    pub confirm: Option<Confirm>,
    /// The aliases and tags of `toolcue.toml`.
    pub settings: toolcue::Settings,
    /// With one, searches go by meaning too.
    pub embedder: Option<Arc<dyn Embedder>>,
    /// The least probability of use at which a schema is sent unasked. With `None`, none is.
    pub confidence: Option<f32>,
    /// Calls without a handle start a new conversation after this long.
    pub pause: Duration,
    /// A server whose tools are known is started only when it is needed.
    pub lazy: bool,
    /// Pinned tools and prompts are listed without their server, where that leaves no doubt.
    pub short_names: bool,
    /// For the servers whose entries set none.
    pub timeouts: Timeouts,
}

/// Which tools a client would ask about, were they on its own list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Confirm {
    /// Every tool.
    All,
    /// Those that are not marked read-only.
    Writes,
}

/// What one user may find and call, and how much a search gives them.
#[derive(Debug)]
pub(crate) struct Profile {
    /// Which tools are allowed. Only its filters and prices are set.
    pub(crate) filters: Limits,
    /// Apart from the filters, since pins go on the tool list and not into searches.
    pub(crate) selection: Selection,
    /// The servers whose login is lent to this user. With `None`, the logins are the user's own.
    pub(crate) logins: Option<Vec<String>>,
}

/// How long the gateway waits for a server.
#[derive(Debug, Clone, Copy)]
pub struct Timeouts {
    /// The time that a server gets to start and list its tools.
    pub start: Duration,
    /// The time that a call gets to give a result or report progress.
    pub call: Duration,
}

impl Profile {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            filters: filters_only(limits, 1)
                .provider(Provider::Mcp)
                .brief(false)
                .prices(prices_of(limits)),
            selection: Selection::from(limits),
            logins: None,
        }
    }

    /// Whether the server would take this user for the person who logged in, and the operator has not agreed to that.
    pub(crate) fn lacks_login(&self, server: &Server) -> bool {
        let (Endpoint::Remote(remote), Some(lent)) = (&server.endpoint, &self.logins) else {
            return false;
        };
        let is_personal = remote.login_id.is_some() && !remote.oauth.uses_client_credentials;
        is_personal
            && !lent
                .iter()
                .any(|name| *name == server.key || *name == server.name)
    }

    /// The budget of one search.
    pub(crate) fn search_tokens(&self) -> usize {
        self.selection.budget.unwrap_or(DEFAULT_SEARCH_TOKENS)
    }

    /// The limits of one search. A `select:` gets as many tools as it names.
    pub(crate) fn search_limits(&self, filters: &Limits, queries: &[String]) -> Limits {
        let Selection {
            k, floor, distinct, ..
        } = self.selection;
        let mut k = k.unwrap_or(DEFAULT_TOOLS_PER_QUERY);
        for names in queries.iter().filter_map(|query| query.strip_prefix("select:")) {
            k = k.max(names.split(',').count());
        }
        let limits = filters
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
            ask: Vec::new(),
            confirm: None,
            settings: toolcue::Settings::default(),
            embedder: None,
            confidence: Some(DEFAULT_CONFIDENCE),
            pause: DEFAULT_PAUSE,
            lazy: false,
            short_names: false,
            timeouts: Timeouts {
                start: DEFAULT_START_TIMEOUT,
                call: DEFAULT_CALL_TIMEOUT,
            },
        }
    }
}
