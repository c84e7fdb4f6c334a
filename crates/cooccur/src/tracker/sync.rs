//! A store's side of a sync. The log is the outbox, and a peer is anything that keeps events in order.

use hashbrown::HashSet;

use crate::error::StoreError;
use crate::log::cursor::{CURSOR_SUFFIX, SyncCursor};
use crate::log::frame::{self, MAX_PAYLOAD};
use crate::log::record::{Amendment, Record};
use crate::log::rewrite::Rewrite;
use crate::log::view::View;
use crate::model::ids::{Id, derived_id, key_of};
use crate::replay::tailer::SnapshotPolicy;
use crate::tracker::CoOccurrenceTracker;
use crate::tracker::import::index::Index;

/// A peer's position of an event, and that event's id.
pub type PeerPosition = (i64, [u8; 16]);

/// Sends and receives for one store. It may stop at any point: what is repeated counts once.
pub struct Exchange {
    tracker: CoOccurrenceTracker,
    file: String,
    /// The index is built only when the first event arrives.
    index: Index,
}

/// The next events to send.
pub struct Outgoing {
    payloads: Vec<Vec<u8>>,
    /// The cursor to save once these events have been sent.
    cursor: SyncCursor,
}

/// An event, with those of its fields that a peer may want to query.
#[derive(Debug, Default)]
pub struct Event<'a> {
    pub id: [u8; 16],
    pub kind: &'static str,
    /// Microseconds since 1970.
    pub at: Option<i64>,
    pub session: Option<[u8; 8]>,
    pub step: Option<u32>,
    /// A call's tool, the first of a pair, or the old name of a rename.
    pub tool: Option<&'a str>,
    /// The second of a pair, or the new name of a rename.
    pub other_tool: Option<&'a str>,
    pub failed: Option<bool>,
    /// The call that an amendment is about.
    pub amends: Option<[u8; 16]>,
    /// The events that the peer must erase, and never take again.
    pub erases: Vec<[u8; 16]>,
    /// What [`Exchange::receive`] takes.
    pub payload: &'a [u8],
}

/// What came of some received events.
#[derive(Debug, Clone, Copy, Default)]
pub struct Received {
    pub added: u64,
    /// Events that were removed or turned away, because a host has forgotten them.
    pub erased: u64,
    /// Payloads that are no record.
    pub unreadable: u64,
}

impl Exchange {
    /// `peer` names the other side, and must change if that starts again from nothing.
    pub fn new(tracker: &CoOccurrenceTracker, peer: &[u8]) -> Self {
        let file = format!(
            "sync-{:016x}{CURSOR_SUFFIX}",
            u64::from_be_bytes(key_of(derived_id(&[peer])))
        );
        Self {
            tracker: tracker.clone(),
            file,
            index: Index::default(),
        }
    }

    fn cursor(&self, view: &View) -> Result<SyncCursor, StoreError> {
        SyncCursor::read(&self.tracker.shared.log, &self.file, view)?
            .map_or_else(|| SyncCursor::start(view), Ok)
    }

    /// The last event that was received.
    pub fn last_received(&self) -> Result<Option<PeerPosition>, StoreError> {
        self.tracker
            .shared
            .log
            .view()?
            .map_or(Ok(None), |view| Ok(self.cursor(&view)?.received))
    }

    /// Sends and receives everything again, for a peer that has lost events.
    pub fn start_over(&self) -> Result<(), StoreError> {
        self.tracker.shared.log.lock()?.remove(&self.file)
    }

    /// How long the log is now. Sending up to here ends, however fast others write.
    pub fn log_len(&self) -> Result<u64, StoreError> {
        Ok(self.tracker.shared.log.view()?.map_or(0, |view| view.stat.len))
    }

    /// About `bytes` of the events before `up_to` that the peer has not been sent, or `None` if
    /// there are no more.
    pub fn outgoing(&self, bytes: u64, up_to: u64) -> Result<Option<Outgoing>, StoreError> {
        let Some(view) = self.tracker.shared.log.view()? else {
            return Ok(None);
        };
        let mut cursor = self.cursor(&view)?;
        let rest = cursor.end.offset..up_to.clamp(cursor.end.offset, view.stat.len);
        let range = cursor.unsent.first().cloned().unwrap_or(rest);
        let (mut scanner, mut payloads) = (view.scan(range.clone()), Vec::new());
        let mut is_exhausted = true;
        while let Some(batch) = scanner.next_batch()? {
            payloads.extend(batch.frames().map(|frame| frame.payload().to_vec()));
            if batch.end() - range.start >= bytes {
                is_exhausted = false;
                break;
            }
        }
        match cursor.unsent.first_mut() {
            Some(_) if is_exhausted => {
                cursor.unsent.remove(0);
            }
            Some(range) => range.start = scanner.position(),
            None if payloads.is_empty() => return Ok(None),
            None => cursor.end = view.mark(scanner.position())?,
        }
        Ok(Some(Outgoing { payloads, cursor }))
    }

    /// Notes that the peer has these events. `position` moves on past them, where the peer has put
    /// them right after [`Outgoing::last_received`].
    pub fn sent(&self, mut outgoing: Outgoing, position: Option<PeerPosition>) -> Result<(), StoreError> {
        outgoing.cursor.received = position.or(outgoing.cursor.received);
        self.save(&outgoing.cursor)
    }

    fn save(&self, cursor: &SyncCursor) -> Result<(), StoreError> {
        let writer = self.tracker.shared.log.writer()?;
        // If the log was rewritten meanwhile, the rewrite has moved the old cursor, and that one is kept.
        if writer.view().holds(&cursor.end)? {
            cursor.write(&writer.lock, &self.file)
        } else {
            Ok(())
        }
    }

    /// Takes in the events that follow `after` and end at `position`.
    pub fn receive(
        &mut self,
        payloads: &[&[u8]],
        after: Option<PeerPosition>,
        position: PeerPosition,
    ) -> Result<Received, StoreError> {
        let records: Vec<(&[u8], Record)> = payloads
            .iter()
            .filter_map(|&payload| {
                Some((
                    payload,
                    Record::decode(payload).filter(|_| payload.len() <= MAX_PAYLOAD)?,
                ))
            })
            .collect();
        let mut received = Received {
            unreadable: (payloads.len() - records.len()) as u64,
            ..Received::default()
        };
        received.erased = self.erase(&records)?;
        received.erased += self
            .tracker
            .forget_late(records.iter().map(|(_, record)| record))?;

        let writer = self.index.writer(&self.tracker.shared.log)?;
        let view = writer.view().clone();
        let mut cursor = self.cursor(&view)?;
        let (mut frames, mut amendments) = (Vec::new(), Vec::new());
        for (payload, record) in &records {
            if !self.index.knows(&record.id()) {
                self.index.note(record);
                frame::enclose(&mut frames, |out| out.extend_from_slice(payload));
                received.added += 1;
            } else if let Record::Call(call) = record
                && self.index.has(&call.id)
                && self.index.has_failed(&call.id) != call.failed
            {
                // Two hosts learned this call, one before its failure was logged.
                let amendment = Record::Amendment(Amendment::of(call));
                if !self.index.knows(&amendment.id()) {
                    self.index.note(&amendment);
                    amendment.encode(&mut amendments);
                }
            }
        }
        let theirs = view.stat.len..view.stat.len + frames.len() as u64;
        frames.append(&mut amendments);
        self.index.append(writer, &frames)?;

        if !theirs.is_empty() {
            let ours = cursor.end.offset..theirs.start;
            if !ours.is_empty() {
                cursor.unsent.push(ours);
            }
            cursor.end = view.mark(theirs.end)?;
        }
        // The log may have been replaced since `after` was read, and then lacks what came before.
        if cursor.received == after {
            cursor.received = Some(position);
        }
        self.save(&cursor)?;
        Ok(received)
    }

    /// Rewrites the log without what new tombstones name, and with those tombstones.
    fn erase(&mut self, records: &[(&[u8], Record<'_>)]) -> Result<u64, StoreError> {
        let tombstones = || {
            records.iter().filter_map(|(_, record)| match record {
                Record::Tombstone(tombstone) => Some((record, &tombstone.events)),
                _ => None,
            })
        };
        if tombstones().next().is_none() {
            return Ok(0);
        }
        let writer = self.index.writer(&self.tracker.shared.log)?;
        let erased: HashSet<&Id> = tombstones()
            .flat_map(|(_, events)| events)
            .filter(|id| self.index.has(id))
            .collect();
        let mut frames = Vec::new();
        for (record, _) in tombstones() {
            if !self.index.has(&record.id()) {
                record.encode(&mut frames);
            }
        }
        if erased.is_empty() {
            writer.append(&frames)?;
        } else {
            let mut rewrite = Rewrite::start(writer)?;
            rewrite.copy_except(|record| erased.contains(&record.id()), None)?;
            rewrite.finish(&frames)?;
        }
        Ok(erased.len() as u64)
    }

    /// Counts what was received now, so that no route has to.
    pub fn settle(&self) -> Result<(), StoreError> {
        self.tracker.catch_up(SnapshotPolicy::Eager)
    }
}

impl Outgoing {
    /// The last event that had been received when these were read.
    pub fn last_received(&self) -> Option<PeerPosition> {
        self.cursor.received
    }

    /// In the order of the log. Local tombstones stay at home.
    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        self.payloads.iter().filter_map(|payload| {
            let record = Record::decode(payload)?;
            let event = Event {
                id: record.id(),
                session: record.session(),
                payload,
                ..Event::default()
            };
            Some(match record {
                Record::Turn(turn) => Event {
                    kind: "turn",
                    at: Some(turn.at),
                    ..event
                },
                Record::Call(call) => Event {
                    kind: "call",
                    at: Some(call.at),
                    step: Some(call.place.step),
                    tool: Some(call.tool),
                    failed: Some(call.failed),
                    ..event
                },
                Record::Pair(pair) => Event {
                    kind: "pair",
                    at: Some(pair.at),
                    tool: Some(pair.before),
                    other_tool: Some(pair.after),
                    ..event
                },
                Record::Rename(rename) => Event {
                    kind: "rename",
                    at: Some(rename.at),
                    tool: Some(rename.old),
                    other_tool: Some(rename.new),
                    ..event
                },
                Record::Amendment(amendment) => Event {
                    kind: "amendment",
                    amends: Some(amendment.call),
                    ..event
                },
                Record::List(list) => Event {
                    kind: "list",
                    at: Some(list.at),
                    session: Some(list.session),
                    ..event
                },
                Record::Usage(usage) => Event {
                    kind: "usage",
                    at: Some(usage.at),
                    session: Some(usage.session),
                    ..event
                },
                Record::Tombstone(tombstone) if tombstone.fleet => Event {
                    kind: "tombstone",
                    at: Some(tombstone.at),
                    erases: tombstone.events,
                    ..event
                },
                Record::Tombstone(_) => return None,
                Record::Cutoff(cutoff) => Event {
                    kind: "cutoff",
                    at: Some(cutoff.at),
                    ..event
                },
                Record::Unknown(_) => Event {
                    kind: "unknown",
                    ..event
                },
            })
        })
    }
}
