//! The proxy's settings, and serving.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use toolcue::internal::Interceptor;
use toolcue::{Adapter, Settings};
use toolcue_http::{Http, UserEntry, block_on, serve, stop_signal};

use crate::error::Error;
use crate::log;
use crate::rounds::Shared;
use crate::service::{User, Users};
use crate::stores::Stores;
use crate::upstream::Upstream;

/// How often expired notes are removed.
const EXPIRY_PAUSE: Duration = Duration::from_secs(3600);

/// A proxy that has not started yet.
pub struct Proxy {
    /// A request's path is added to this URL.
    pub upstream: String,
    /// Where it listens.
    pub http: Http,
    /// One for each user of the tokens file. Without tokens, one for all clients.
    pub accounts: Vec<Account>,
    /// For the aliases and tags of tools.
    pub settings: Settings,
    /// Whether clients with different keys learn from one history.
    pub shares_history: bool,
    /// Whether each model call gets a line on stderr.
    pub is_verbose: bool,
}

/// How one user's requests are routed.
pub struct Account {
    /// `None` if no token is needed.
    pub user: Option<UserEntry>,
    /// Its router has no tools of its own.
    pub adapter: Adapter,
    /// The folder of that router's store.
    pub store: PathBuf,
}

impl Proxy {
    /// Serves until a signal comes.
    pub fn serve(self) -> Result<(), Error> {
        let upstream = Upstream::new(&self.upstream)?;
        let (mut entries, mut users) = (Vec::new(), Vec::new());
        for account in self.accounts {
            users.push(Arc::new(User {
                name: account
                    .user
                    .as_ref()
                    .map(|user| user.name.clone())
                    .unwrap_or_default(),
                interceptor: Interceptor::new(account.adapter, self.settings.clone()),
                stores: Stores::new(account.store, self.shares_history),
            }));
            entries.extend(account.user);
        }
        let listener = self.http.bind(!entries.is_empty())?;
        let address = listener.local_addr()?;
        upstream.check_is_not(address)?;
        let service = Users {
            shared: Shared::new(upstream, self.is_verbose),
            users: users.clone(),
            has_tokens: !entries.is_empty(),
        };
        Ok(block_on(async {
            let stopped = stop_signal(false)?;
            log(format_args!("listening on http://{address}"));
            tokio::spawn(expire_notes(users));
            tokio::select! {
                ended = serve(service, listener, self.http, entries) => ended,
                () = stopped => Ok(()),
            }
        })??)
    }
}

async fn expire_notes(users: Vec<Arc<User>>) {
    loop {
        for user in users.iter().cloned() {
            _ = tokio::task::spawn_blocking(move || user.stores.expire_notes()).await;
        }
        tokio::time::sleep(EXPIRY_PAUSE).await;
    }
}
