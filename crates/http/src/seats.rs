//! Whose token is this? The tokens file is followed, so that a removed token stops working at once.

use std::sync::Arc;

use parking_lot::Mutex;
use subtle::ConstantTimeEq;

use crate::users::{TokensFile, read_users_if_any};
use crate::{Service, UserEntry};

pub(crate) struct Seats<S: Service> {
    pub(crate) service: S,
    /// The users as they were at the start. With none, every client is admitted.
    first: Vec<UserEntry>,
    present: Mutex<Present<S::Seat>>,
}

struct Present<T> {
    file: Option<TokensFile>,
    /// A file that cannot be read may have been meant to remove someone, so nobody is admitted meanwhile.
    is_readable: bool,
    holders: Vec<Holder<T>>,
}

struct Holder<T> {
    token: String,
    /// The place in [`Seats::first`].
    user: usize,
    seat: Arc<T>,
}

impl<T> Holder<T> {
    fn new(service: &impl Service<Seat = T>, user: usize, token: String) -> Self {
        let seat = Arc::new(service.seat(user));
        Self { token, user, seat }
    }
}

impl<S: Service> Seats<S> {
    pub(crate) fn new(service: S, users: Vec<UserEntry>) -> Self {
        let token = |at: usize| users.get(at).map_or_else(String::new, |user| user.token.clone());
        let present = Present {
            file: users.first().and_then(|user| user.file.clone()),
            is_readable: true,
            holders: Vec::from_iter((0..users.len().max(1)).map(|at| Holder::new(&service, at, token(at)))),
        };
        Self {
            service,
            first: users,
            present: Mutex::new(present),
        }
    }

    pub(crate) fn find(&self, given: Option<&str>) -> Option<Arc<S::Seat>> {
        self.follow_file();
        let present = self.present.lock();
        let is_given =
            |token: &str| given.is_some_and(|given| token.as_bytes().ct_eq(given.as_bytes()).into());
        let holder = present
            .holders
            .iter()
            .find(|holder| self.first.is_empty() || is_given(&holder.token));
        holder
            .filter(|_| present.is_readable)
            .map(|holder| Arc::clone(&holder.seat))
    }

    pub(crate) fn follow_file(&self) {
        let (service, present) = (&self.service, &mut *self.present.lock());
        let Some(file) = &mut present.file else {
            return;
        };
        if !file.catch_up() {
            return;
        }
        let users = if file.path.exists() {
            read_users_if_any(&file.path)
        } else {
            Ok(Vec::new())
        };
        present.is_readable = users.is_ok();
        let users = match users {
            Ok(users) => users,
            Err(error) => {
                return service.log(format_args!("no token is taken until this is corrected: {error}"));
            }
        };
        let mut old = std::mem::take(&mut present.holders);
        for entry in users {
            service.keep_secret(&entry.token);
            let Some(user) = self.first.iter().position(|first| first.has_settings_of(&entry)) else {
                let name = &entry.name;
                service.log(format_args!(
                    "user {name:?} is new or has other settings, and is refused until a restart"
                ));
                continue;
            };
            let same = old
                .iter()
                .position(|holder| holder.token == entry.token && holder.user == user);
            present.holders.push(match same {
                Some(same) => old.swap_remove(same),
                None => Holder::new(service, user, entry.token),
            });
        }
        for holder in old {
            let name = &self.first[holder.user].name;
            service.log(format_args!("the token of user {name:?} no longer works"));
            service.close(&holder.seat);
        }
    }
}
