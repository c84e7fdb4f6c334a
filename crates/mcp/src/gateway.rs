//! The gateway's settings, and what it can do.

use std::sync::Arc;

use futures::future::join_all;
use toolcue::{Catalog, CoOccurrenceTracker, Limits, Weight};
use toolcue_http::{Http, UserEntry};

use crate::client::{Audience, Client, UserId};
use crate::config::{Endpoint, LoginFile, Options, Profile, Remote, Server, Servers};
use crate::error::Error;
use crate::oauth;
use crate::registry::Account;
use crate::serve::http;
use crate::serve::shutdown::{self, Role};
use crate::serve::stdio;
use crate::serve::upkeep::Upkeep;
use crate::state::SharedState;
use crate::status::{GatewayStatus, health_of};

/// Many MCP servers, to be presented as one.
#[must_use]
pub struct Gateway {
    servers: Servers,
    /// What holds for every user.
    pub options: Options,
    /// The profile of every client, if no users are configured.
    profile: Profile,
    /// With `None`, it serves on stdio.
    pub http: Option<Http>,
    accounts: Vec<Account>,
    /// One for each account.
    users: Vec<UserEntry>,
}

impl Gateway {
    /// A gateway to these servers, none of which is started yet.
    pub fn new(servers: Servers) -> Self {
        Self {
            servers,
            options: Options::default(),
            profile: Profile::new(&Limits::new()),
            http: None,
            accounts: Vec::new(),
            users: Vec::new(),
        }
    }

    /// Sets the limits. Their filters say which tools can be found and called, and their pins which are listed
    /// beside the gateway's own. The rest apply to a search.
    pub fn set_limits(&mut self, limits: &Limits) -> Result<(), Error> {
        self.profile = profile_of(limits)?;
        Ok(())
    }

    /// Adds a user of HTTP, with limits in place of the gateway's, and perhaps a history of their own. Once
    /// there is one, every request must carry a user's token.
    pub fn add_user(
        &mut self,
        user: UserEntry,
        limits: &Limits,
        history: Option<CoOccurrenceTracker>,
    ) -> Result<(), Error> {
        self.servers.secrets.add_token(&user.token);
        let mut profile = profile_of(limits)?;
        profile.logins = Some(user.logins.clone());
        self.accounts.push(Account {
            name: Some(user.name.clone()),
            profile,
            history,
        });
        self.users.push(user);
        Ok(())
    }

    /// Serves until the client on stdio leaves or a signal comes, then stops the servers.
    ///
    /// Calls are recorded in `history`, which searches and predictions weigh by `weight`. A write
    /// that outlasts its lock timeout is lost, and nothing else waits for one, so give it a long timeout.
    pub fn serve(mut self, history: CoOccurrenceTracker, weight: Weight) -> Result<(), Error> {
        shutdown::share_one_heap();
        let Some(http) = self.http.take() else {
            self.accounts.clear();
            let shared = self.into_state(history, weight)?;
            let serving = stdio::serve(Arc::clone(&shared));
            return shutdown::run(&shared, Role::Child(Upkeep::new(&shared)), serving)?.unwrap_or(Ok(()));
        };
        let users = std::mem::take(&mut self.users);
        let listener = http.bind(!users.is_empty())?;
        let shared = self.into_state(history, weight)?;
        let serving = http::serve(Arc::clone(&shared), listener, http, users);
        shutdown::run(&shared, Role::Daemon(Upkeep::new(&shared)), serving)?.unwrap_or(Ok(()))
    }

    /// Starts the servers, reads their allowed tools and stops them. Also returns the names of the
    /// servers that are down; stderr has the reasons.
    pub fn catalog(self) -> Result<(Catalog, Vec<String>), Error> {
        let (catalog, status) = self.try_servers()?;
        let down = status
            .servers
            .into_iter()
            .filter(|server| server.reason.is_some());
        Ok((catalog, down.map(|server| server.name).collect()))
    }

    /// Starts the servers, sees how they are and stops them.
    pub fn health(self) -> Result<GatewayStatus, Error> {
        Ok(GatewayStatus {
            running: false,
            ..self.try_servers()?.1
        })
    }

    fn try_servers(self) -> Result<(Catalog, GatewayStatus), Error> {
        let shared = self.into_state(CoOccurrenceTracker::new(), Weight::default())?;
        let tried = shutdown::run(&shared, Role::Command, async {
            shared.start(Audience::One(Arc::new(Client::new(UserId::next()))));
            join_all(shared.upstreams().iter().map(|upstream| upstream.settled())).await;
            shared.registry.check_rules();
            (shared.registry.users[0].view().allowed(), health_of(&shared))
        });
        tried?.ok_or(Error::Interrupted)
    }

    fn into_state(self, history: CoOccurrenceTracker, weight: Weight) -> Result<Arc<SharedState>, Error> {
        let mut accounts = self.accounts;
        if accounts.is_empty() {
            accounts.push(Account {
                name: None,
                profile: self.profile,
                history: None,
            });
        }
        SharedState::new(self.servers, self.options, accounts, history, weight).map(Arc::new)
    }
}

fn profile_of(limits: &Limits) -> Result<Profile, Error> {
    Some(Profile::new(limits))
        .filter(|profile| !profile.selection.fits_the_task)
        .ok_or(Error::TaskBudget)
}

impl Servers {
    /// Whether a server has this name, in the configuration or in its tools' names.
    pub fn contains(&self, server: &str) -> bool {
        self.find(server).is_some()
    }

    fn find(&self, server: &str) -> Option<&Server> {
        self.entries
            .iter()
            .find(|known| known.key == server || known.name == server)
    }

    /// Logs in to a server on HTTP. `show` gets the address that the user must open, and `scopes` add to
    /// those of the present login.
    pub fn login(&self, server: &str, scopes: &[String], show: impl FnOnce(&str)) -> Result<(), Error> {
        let remote = self.remote(server)?;
        let logging_in = oauth::log_in(remote, scopes, show);
        shutdown::block_on(async {
            logging_in
                .await
                .map_err(|reason| self.login_error(server, &reason))
        })
    }

    /// Deletes a server's login, has its provider revoke the tokens, and tells whether it had one.
    pub fn logout(&self, server: &str) -> Result<bool, Error> {
        let remote = self.remote(server)?;
        let failed = |error| self.login_error(server, &format!("cannot delete its login: {error}"));
        let file = LoginFile::of(&remote.url).map_err(failed)?;
        if !file.path().exists() {
            return Ok(false);
        }
        if let Some(login) = file.take().map_err(failed)?
            && let Err(reason) = shutdown::block_on(async { Ok(oauth::revoke(&login, &remote.oauth).await) })?
        {
            self.secrets.log(format_args!(
                "the tokens for {server} are deleted but not revoked: {reason}"
            ));
        }
        Ok(true)
    }

    fn remote(&self, server: &str) -> Result<&Remote, Error> {
        let reason = match self.find(server).map(|entry| &entry.endpoint) {
            Some(Endpoint::Remote(remote)) => return Ok(remote),
            Some(Endpoint::Program(_)) => "it runs on stdio, and takes its keys from its env".to_owned(),
            Some(Endpoint::Unusable(reason)) => reason.clone(),
            None => format!("there is none of this name; the servers are {self:?}"),
        };
        Err(self.login_error(server, &reason))
    }

    fn login_error(&self, server: &str, reason: &str) -> Error {
        Error::Login {
            server: server.to_owned(),
            reason: self.secrets.scrub(reason).into_owned(),
        }
    }
}
