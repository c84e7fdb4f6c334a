//! When does the gateway end, and what must end with it?

use futures::future::OptionFuture;
use toolcue_http::stop_signal;

use super::upkeep::Upkeep;
use crate::error::Error;
use crate::state::SharedState;
use crate::upstream::{adopt_orphans, kill_orphans};

/// What a process is run for.
pub(crate) enum Role {
    /// It asks the servers something, and ends.
    Command,
    /// It serves the client that started it, and ends with that.
    Child(Upkeep),
    /// It serves whoever connects, and outlives the shell that started it.
    Daemon(Upkeep),
}

/// Runs `work`, unless a signal or the parent's exit comes first, and then stops the servers.
pub(crate) fn run<T>(
    shared: &SharedState,
    role: Role,
    work: impl Future<Output = T>,
) -> Result<Option<T>, Error> {
    let (mut upkeep, ends_with_parent) = match role {
        Role::Command => (None, true),
        Role::Child(upkeep) => (Some(upkeep), true),
        Role::Daemon(upkeep) => (Some(upkeep), false),
    };
    block_on(async {
        let stopped = stop_signal(ends_with_parent).map_err(Error::System)?;
        adopt_orphans();
        let result = tokio::select! {
            result = work => Some(result),
            () = stopped => None,
            Some(()) = OptionFuture::from(upkeep.as_mut().map(Upkeep::run)) => None,
        };
        OptionFuture::from(upkeep.as_mut().map(Upkeep::finish)).await;
        shared.stop().await;
        kill_orphans().await;
        Ok(result)
    })
}

pub(crate) fn block_on<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    toolcue_http::block_on(work).map_err(Error::System)?
}

/// glibc keeps a heap for each thread, so what the tokenizer frees would be of no use to a refit.
pub(crate) fn share_one_heap() {
    // SAFETY: `mallopt` takes no pointer, and this option only limits the heaps that are made from now on.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code)]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
