//! The status in a store. Any number of gateways add to it, in turn.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::{GatewayStatus, Status, Usage};
use crate::error::Error;
use crate::files::{open_lock, write_private};

const STATUS_FILE: &str = "status/status.json";

impl Status {
    /// Reads a store's status. `None` if no gateway has reported to it.
    pub fn read(store: impl AsRef<Path>) -> Result<Option<Self>, Error> {
        let (store, path) = (store.as_ref(), store.as_ref().join(STATUS_FILE));
        let mut status = match load(&path) {
            Ok(status) => status,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(source) => return Err(Error::File { path, source }),
        };
        for gateway in &mut status.gateways {
            let presence = File::open(presence_file(store, &gateway.id));
            gateway.running = presence.is_ok_and(|file| file.try_lock().is_err());
        }
        Ok(Some(status))
    }
}

/// A gateway counts as running while it holds this file. The system lets go of it however the process ends.
pub(super) fn mark_running(store: &Path, id: &str) -> io::Result<File> {
    let file = open_lock(&presence_file(store, id))?;
    file.lock_shared()?;
    Ok(file)
}

/// Replaces a gateway's report, and adds to the totals. A damaged file starts afresh.
pub(super) fn update(store: &Path, gateway: GatewayStatus, added: &Usage) -> io::Result<()> {
    let path = store.join(STATUS_FILE);
    let lock = open_lock(&path.with_extension("lock"))?;
    lock.lock()?;
    let mut status = load(&path).unwrap_or_default();
    status.gateways.retain(|known| known.id != gateway.id);
    status.gateways.push(gateway);
    status.gateways.sort_by(|a, b| a.config.cmp(&b.config));
    let total = &mut status.usage;
    for (total, added) in [
        (&mut total.conversations, added.conversations),
        (&mut total.searches, added.searches),
        (&mut total.calls, added.calls),
        (&mut total.tokens_spent, added.tokens_spent),
        (&mut total.tokens_without_gateway, added.tokens_without_gateway),
    ] {
        *total = total.saturating_add(added);
    }
    write_private(&path, &serde_json::to_vec(&status)?)
}

fn load(path: &Path) -> io::Result<Status> {
    Ok(serde_json::from_slice(&std::fs::read(path)?)?)
}

fn presence_file(store: &Path, id: &str) -> PathBuf {
    store.join("status").join(format!("{id}.lock"))
}
