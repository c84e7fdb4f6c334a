//! What the gateway keeps in the store from one start to the next. A damaged file counts as missing.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::config::Server;
use crate::files::write_private;

/// A server that is started only on need is started anyway when its list is this old.
const MAX_LIST_AGE_HOURS: u64 = 24;

/// What a server says of its tools.
#[derive(Serialize, Deserialize)]
pub(crate) struct ToolList {
    pub(crate) tools: Vec<Value>,
    pub(crate) instructions: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedStart {
    /// Of the server's entry, which may have changed since.
    fingerprint: u64,
    /// In hours since 1970, so that an unchanged list is seldom written again.
    hour: u64,
    /// `None` if the server has only ever timed out.
    pub(super) list: Option<ToolList>,
}

impl SavedStart {
    pub(super) fn is_fresh(&self) -> bool {
        self.hour.abs_diff(hour_now()) < MAX_LIST_AGE_HOURS
    }
}

pub(crate) struct Cache {
    pub(super) store: Option<PathBuf>,
    config_id: String,
    pins: Vec<String>,
}

impl Cache {
    pub(super) fn new(store: Option<&Path>, config_id: &str, pins: &[String]) -> Self {
        // This comes before the gateway's own files. If it fails, the first write says why.
        _ = store.map(toolcue::internal::create_store_folder);
        Self {
            store: store.map(Path::to_owned),
            config_id: config_id.to_owned(),
            pins: pins.to_vec(),
        }
    }

    /// What was pinned of this server's tools when it last answered. Unlike its list, this outlasts a change
    /// of its entry, so that the gateway's own list holds while the server is down.
    pub(crate) fn pinned(&self, server: &Server) -> Option<Vec<Value>> {
        load(self.pins_file(server))
    }

    pub(super) fn save_pinned(&self, server: &Server, definitions: &Value) -> io::Result<()> {
        save(self.pins_file(server), definitions)
    }

    pub(super) fn last_start(&self, server: &Server) -> Option<SavedStart> {
        load(self.list_file(server)).filter(|saved: &SavedStart| saved.fingerprint == server.fingerprint)
    }

    pub(super) fn save_start(&self, server: &Server, list: Option<ToolList>) -> io::Result<()> {
        save(
            self.list_file(server),
            &SavedStart {
                fingerprint: server.fingerprint,
                hour: hour_now(),
                list,
            },
        )
    }

    /// By the hash of the text that was counted.
    pub(super) fn token_counts(&self) -> HashMap<u64, usize> {
        load(self.file("tools", &self.config_id)).unwrap_or_default()
    }

    pub(super) fn save_token_counts(&self, counts: &HashMap<u64, usize>) -> io::Result<()> {
        save(self.file("tools", &self.config_id), counts)
    }

    /// The tools that the gateway offers, which `eval`, `audit` and `report` read in place of `--tools`.
    pub(super) fn save_catalog(&self, definitions: &Value) -> io::Result<()> {
        save(self.file("catalogs", &self.config_id), definitions)
    }

    /// Gateways that share a store may pin different tools, so each set of pins has its own files.
    fn pins_file(&self, server: &Server) -> Option<PathBuf> {
        if self.pins.is_empty() {
            return None;
        }
        self.file("pins", &format!("{}\n{}", server.name, self.pins.join("\n")))
    }

    /// They may also mean different servers by one name.
    fn list_file(&self, server: &Server) -> Option<PathBuf> {
        self.file("tools", &format!("{}\n{}", server.name, self.config_id))
    }

    fn file(&self, folder: &str, key: &str) -> Option<PathBuf> {
        Some(
            self.store
                .as_ref()?
                .join(folder)
                .join(format!("{:016x}.json", xxh3_64(key.as_bytes()))),
        )
    }
}

fn hour_now() -> u64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs()
        / 3600
}

fn load<T: DeserializeOwned>(file: Option<PathBuf>) -> Option<T> {
    serde_json::from_slice(&std::fs::read(file?).ok()?).ok()
}

fn save(file: Option<PathBuf>, value: &impl Serialize) -> io::Result<()> {
    let Some(file) = file else { return Ok(()) };
    let text = serde_json::to_string(value)?;
    if std::fs::read_to_string(&file).is_ok_and(|kept| kept == text) {
        return Ok(());
    }
    write_private(&file, text.as_bytes())
}
