//! What belongs to one client's connection.

use std::sync::Arc;

use parking_lot::Mutex;

use super::consents::Consents;
use super::conversations::Conversations;
use super::shared::SharedState;
use crate::client::Client;
use crate::config::Rules;
use crate::registry::User;
use crate::upstream::{Relay, Upstream};

const MAX_LOGGED_NAME_BYTES: usize = 256;

pub(crate) struct ClientState {
    pub(crate) shared: Arc<SharedState>,
    pub(crate) user: Arc<User>,
    pub(crate) client: Arc<Client>,
    pub(crate) conversations: Conversations,
    pub(crate) consents: Consents,
    /// Holds the calls that wait for this client's input.
    pub(crate) relay: Relay,
    /// The directory that it was given, and the rules that held then.
    pub(crate) directory: Mutex<Option<(Arc<Rules>, String)>>,
}

impl ClientState {
    pub(crate) fn new(shared: Arc<SharedState>, user: Arc<User>) -> Self {
        let client = Arc::new(Client::new(user.id));
        Self {
            conversations: Conversations::new(Arc::clone(&shared), Arc::clone(&user)),
            consents: Consents::new(),
            relay: Relay::new(Arc::clone(&client)),
            directory: Mutex::default(),
            client,
            user,
            shared,
        }
    }

    /// Logs who used a tool, a prompt or a resource of a shared gateway, or was refused it. Arguments are left out.
    pub(crate) fn log_use(&self, verb: &str, name: &str) {
        if self.shared.serves_many() {
            let name = self.shared.secrets.scrub(name);
            let name = &name[..name.floor_char_boundary(MAX_LOGGED_NAME_BYTES)];
            self.shared
                .secrets
                .log(format_args!("{} {verb} {name:?}", self.user));
        }
    }

    /// The servers that this user may know of, sorted by name.
    pub(crate) fn upstreams(&self) -> Vec<Arc<Upstream>> {
        let (mut upstreams, view) = (self.shared.upstreams(), self.user.view());
        upstreams.retain(|upstream| view.shows_server(upstream.name()));
        upstreams
    }

    pub(crate) fn upstream(&self, name: &str) -> Option<Arc<Upstream>> {
        self.shared
            .upstream(name)
            .filter(|_| self.user.view().shows_server(name))
    }

    /// The server of `server__name`, and the name that it knows.
    pub(crate) fn owner<'a>(&self, name: &'a str) -> Option<(Arc<Upstream>, &'a str)> {
        let (server, own) = name.split_once("__")?;
        Some((self.upstream(server)?, own))
    }

    /// Waits for the servers that could have tools for this user, but not for one that is known from an
    /// earlier start.
    pub(crate) async fn searchable(&self) {
        let (mut upstreams, view) = (self.shared.upstreams(), self.user.view());
        upstreams.retain(|upstream| view.may_show_server(upstream.name()));
        futures::future::join_all(upstreams.iter().map(|upstream| upstream.searchable())).await;
    }

    /// To be awaited before a server is looked up. A profile may allow one only for the tools that it lists.
    pub(crate) async fn servers_known(&self) {
        self.shared.follow_configuration().await;
        let (mut upstreams, view) = (self.shared.upstreams(), self.user.view());
        upstreams
            .retain(|upstream| view.may_show_server(upstream.name()) && !view.shows_server(upstream.name()));
        futures::future::join_all(upstreams.iter().map(|upstream| upstream.searchable())).await;
    }
}
