//! Whose token is this? The tokens file is followed, so that a removed token stops working at once.

use std::sync::Arc;

use parking_lot::Mutex;
use subtle::ConstantTimeEq;

use super::endpoint::Endpoint;
use crate::config::{Source, UserEntry, read_users_if_any};
use crate::state::SharedState;

pub(super) struct Seats {
    shared: Arc<SharedState>,
    /// The users as they were at the start, in the registry's order. With none, every client is admitted.
    first: Vec<UserEntry>,
    present: Mutex<Present>,
}

struct Present {
    source: Source,
    /// A file that cannot be read may have been meant to remove someone, so nobody is admitted meanwhile.
    is_readable: bool,
    by_token: Vec<(String, Arc<Endpoint>)>,
}

impl Seats {
    pub(super) fn new(shared: &Arc<SharedState>, users: Vec<UserEntry>) -> Self {
        let tokens = users.iter().map(|user| user.token.clone()).chain([String::new()]);
        let endpoints = shared
            .registry
            .users
            .iter()
            .map(|user| Arc::new(Endpoint::new(shared, user)));
        let present = Present {
            source: users.first().map(|user| user.source.clone()).unwrap_or_default(),
            is_readable: true,
            by_token: tokens.zip(endpoints).collect(),
        };
        Self {
            shared: Arc::clone(shared),
            first: users,
            present: Mutex::new(present),
        }
    }

    pub(super) fn find(&self, given: Option<&str>) -> Option<Arc<Endpoint>> {
        self.follow_file();
        let present = self.present.lock();
        let is_given =
            |token: &str| given.is_some_and(|given| token.as_bytes().ct_eq(given.as_bytes()).into());
        let seat = present
            .by_token
            .iter()
            .find(|(token, _)| self.first.is_empty() || is_given(token));
        seat.filter(|_| present.is_readable)
            .map(|(_, endpoint)| Arc::clone(endpoint))
    }

    pub(super) fn follow_file(&self) {
        let (secrets, present) = (&self.shared.secrets, &mut *self.present.lock());
        if !present.source.is_stale() {
            return;
        }
        present.source.catch_up();
        let path = &present.source.paths[0];
        let users = if path.exists() {
            read_users_if_any(path)
        } else {
            Ok(Vec::new())
        };
        present.is_readable = users.is_ok();
        let users = match users {
            Ok(users) => users,
            Err(error) => {
                return secrets.log(format_args!("no token is taken until this is corrected: {error}"));
            }
        };
        let mut old = std::mem::take(&mut present.by_token);
        for entry in users {
            secrets.add_token(&entry.token);
            let Some(at) = self.first.iter().position(|first| first.has_settings_of(&entry)) else {
                let name = &entry.name;
                secrets.log(format_args!(
                    "user {name:?} is new or has other settings, and is refused until a restart"
                ));
                continue;
            };
            let user = &self.shared.registry.users[at];
            let same = old
                .iter()
                .position(|(token, seat)| *token == entry.token && seat.user.id == user.id);
            present.by_token.push(match same {
                Some(same) => old.swap_remove(same),
                None => (entry.token, Arc::new(Endpoint::new(&self.shared, user))),
            });
        }
        for (_, endpoint) in old {
            secrets.log(format_args!("the token of {} no longer works", endpoint.user));
            endpoint.close();
        }
    }
}
