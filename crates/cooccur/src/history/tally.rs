//! How a tool's calls turned out.

use super::sign::Sign;
use crate::log::record::{CallRecord, Place};
use crate::model::codec::{Decode, Encode};
use crate::model::time::Micros;

/// One call is kept for each bit of [`Tally::recent`].
const LATEST_KEPT: usize = u16::BITS as usize;

/// A tool's successes and failures.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub ok: u64,
    pub failed: u64,
    /// The latest outcomes. A set bit is a failure, and the newest is bit 0.
    pub recent: u16,
    /// How many bits of `recent` are in use.
    pub recent_len: u8,
}

#[derive(Debug, Clone, Default, Encode, Decode)]
pub(crate) struct Outcomes {
    ok: u64,
    failed: u64,
    /// Oldest first by the calls' own times, so that the order of arrival does not matter.
    latest: Vec<Latest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
struct Latest {
    at: Micros,
    session: u64,
    place: Place,
    failed: bool,
}

impl Outcomes {
    pub(super) fn count(&mut self, call: &CallRecord, sign: Sign) {
        sign.apply(
            if call.failed {
                &mut self.failed
            } else {
                &mut self.ok
            },
            1,
        );
        let session = u64::from_be_bytes(call.session);
        let entry = Latest {
            at: call.at,
            session,
            place: call.place,
            failed: call.failed,
        };
        let index = self
            .latest
            .iter()
            .rposition(|other| *other <= entry)
            .map_or(0, |index| index + 1);
        match sign {
            Sign::Add if self.latest.len() < LATEST_KEPT => self.latest.insert(index, entry),
            Sign::Add if index > 0 => {
                self.latest.copy_within(1..index, 0);
                self.latest[index - 1] = entry;
            }
            Sign::Remove if index > 0 && self.latest[index - 1] == entry => {
                self.latest.remove(index - 1);
            }
            _ => {}
        }
    }

    pub(super) fn failure_times(&self) -> impl Iterator<Item = Micros> {
        self.latest.iter().filter(|call| call.failed).map(|call| call.at)
    }

    pub(crate) fn last_called(&self) -> Option<Micros> {
        self.latest.last().map(|call| call.at)
    }

    pub(crate) fn tally(&self) -> Tally {
        // This shortcut matters because every route calls this, and most tools have never failed.
        let latest = if self.failed == 0 { &[] } else { &self.latest[..] };
        let recent = latest
            .iter()
            .fold(0, |bits, call| bits << 1 | u16::from(call.failed));
        Tally {
            ok: self.ok,
            failed: self.failed,
            recent,
            recent_len: self.latest.len() as u8,
        }
    }
}
