//! The words of the tools that were called, saved beside the log for when a tool has left the catalog.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toolcue_bm25::internal::{IndexSnapshot, Query};
use toolcue_catalog::Tool;
use toolcue_catalog::internal::parameter_text;
use toolcue_cooccur::CoOccurrenceTracker;
use toolcue_cooccur::internal::{history, read_cache, refresh, write_cache};
use xxhash_rust::xxh3::xxh3_64;

use crate::snapshot::name_map::names_from;

const CACHE: &str = "definitions";

/// By the name in the history.
pub(crate) type Definitions = BTreeMap<String, Definition>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Definition {
    /// Spares analysing a text that has not changed.
    hash: u64,
    pub(crate) stems: Vec<u64>,
}

fn text(tool: &Tool) -> String {
    format!("{}\n{}", tool.description(), parameter_text(tool))
}

/// The stems of a tool's description and parameters, sorted.
pub(crate) fn stems(tool: &Tool, index: &IndexSnapshot) -> Vec<u64> {
    let mut stems: Vec<u64> = Query::words_of(&text(tool), index)
        .words
        .iter()
        .map(|word| word.stem)
        .collect();
    stems.sort_unstable();
    stems
}

pub(crate) fn saved(tracker: &CoOccurrenceTracker) -> Definitions {
    read_cache(tracker, CACHE)
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default()
}

/// Adds this catalog's called tools to what is saved. Do not call it while holding the history.
pub(crate) fn save(tracker: &CoOccurrenceTracker, index: &IndexSnapshot) {
    if tracker.path().is_none() {
        return;
    }
    refresh(tracker);
    let epoch = history(tracker).epoch();
    let (mut definitions, mut has_changed) = (saved(tracker), false);
    let names: Vec<String> = names_from(&history(tracker), 0).map(str::to_owned).collect();
    for name in names {
        let Some(id) = index.resolve(&name) else { continue };
        let tool = &index.catalog().tools()[id as usize];
        let hash = xxh3_64(text(tool).as_bytes());
        if definitions.get(&name).is_none_or(|known| known.hash != hash) {
            definitions.insert(
                name,
                Definition {
                    hash,
                    stems: stems(tool, index),
                },
            );
            has_changed = true;
        }
    }
    if has_changed && let Ok(bytes) = serde_json::to_vec(&definitions) {
        write_cache(tracker, epoch, CACHE, &bytes);
    }
}
