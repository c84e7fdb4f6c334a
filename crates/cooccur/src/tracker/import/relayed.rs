//! Recognises the calls in a host's log that a gateway has already recorded, by their tools and times.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64;

use super::unnamed::{Unnamed, halves};
use crate::log::record::Record;
use crate::model::time::{Micros, micros};
use crate::model::transcript::Call;

const MINUTE: Micros = 60_000_000;
/// How far two clocks may differ, and how long a call may run that the host logs only at its end.
const LEEWAY: Micros = 5 * MINUTE;
/// How long a call may wait for the user's approval, where no later call tells.
const LONGEST_WAIT: Micros = 30 * MINUTE;
/// A host's prefix and a server's name have no more words than this between them.
const MAX_PREFIX_WORDS: usize = 8;

/// The calls that were recorded as they happened and that no logged call has claimed: tool, time and id.
#[derive(Default)]
pub(super) struct Recorded(BTreeSet<(u64, Micros, u64)>);

/// Hosts respell the punctuation in a name.
fn tool_hash(name: &str) -> u64 {
    xxh3_64(name.replace(|c: char| !c.is_alphanumeric(), "").as_bytes())
}

impl Recorded {
    pub(super) fn note(&mut self, record: &Record<'_>, unnamed: &Unnamed) {
        // A recorder counts its ids on from its first, while a learned session's are hashes.
        if let Record::Call(call) = record
            && let [start, count] = halves(&call.id)
            && unnamed
                .first_turn_of(&call.session)
                .is_some_and(|first| halves(&first)[0] == start)
        {
            self.0.insert((tool_hash(call.tool), call.at, count));
        }
    }

    /// Whether a gateway recorded this call. `next` is the time of the session's next later call.
    pub(super) fn claim(&mut self, call: &Call, next: Option<Micros>) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let Some(at) = call.at.map(micros) else {
            // Without times, the order in which they were recorded is all that there is to go by.
            return call.is_relayed && self.claim_nearest(&call.tool, Micros::MIN, Micros::MIN, Micros::MAX);
        };
        let until = next.unwrap_or(at.saturating_add(LONGEST_WAIT));
        let (from, until) = (at.saturating_sub(LEEWAY), until.saturating_add(LEEWAY));
        if call.is_relayed {
            return self.claim_nearest(&call.tool, from, at, until);
        }
        // A tool that a gateway lists as its own has two servers in its name, whatever the gateway is called.
        let name = call
            .tool
            .strip_prefix("mcp_")
            .unwrap_or(&call.tool)
            .trim_start_matches('_');
        let rests = name.match_indices('_').map(|(end, _)| &name[end + 1..]);
        rests
            .take(MAX_PREFIX_WORDS)
            .filter(|rest| rest.trim_start_matches('_').contains("__"))
            .any(|rest| self.claim_nearest(rest, from, at, until))
    }

    fn claim_nearest(&mut self, tool: &str, from: Micros, at: Micros, until: Micros) -> bool {
        let tool = tool_hash(tool);
        let before = self.0.range((tool, from, 0)..(tool, at, 0)).next_back();
        let after = self
            .0
            .range((tool, at, 0)..=(tool, until.max(at), u64::MAX))
            .next();
        let nearest = before
            .into_iter()
            .chain(after)
            .min_by_key(|call| call.1.abs_diff(at));
        nearest.copied().is_some_and(|call| self.0.remove(&call))
    }
}
