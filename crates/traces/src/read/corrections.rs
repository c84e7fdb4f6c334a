//! Where today's reading of a log differs from that of version 0.1.0, by which stores know its sessions.

use std::collections::BTreeMap;

use toolcue_cooccur::internal::{Revision, Revisions};
use toolcue_cooccur::{Link, Transcript};

/// A turn, and for a call its position in that turn.
pub(super) type Position = (u32, Option<u32>);

pub(super) enum Correction {
    Added,
    Removed,
    Renamed(String),
}

/// Corrects a transcript, and records on it what it was before.
pub(super) fn apply(corrections: BTreeMap<Position, Correction>, transcript: &mut Transcript) {
    let mut corrector = Corrector {
        corrections,
        revisions: Revisions::default(),
        kept_events: 0,
    };
    for (number, mut turn) in (0..).zip(std::mem::take(&mut transcript.turns)) {
        let calls = std::mem::take(&mut turn.calls);
        if corrector.correct((number, None), &mut turn.request, None) {
            transcript.turns.push(turn);
        }
        // When the call that starts a step is removed, the next one that stays starts it.
        let mut step_link = None;
        for (at, mut call) in (0..).zip(calls) {
            if call.link != Link::Together {
                step_link = Some(call.link);
            }
            if !corrector.correct((number, Some(at)), &mut call.tool, Some(call.link)) {
                continue;
            }
            if let Some(link) = step_link.take().filter(|link| *link != call.link) {
                corrector
                    .revisions
                    .events
                    .push((corrector.kept_events - 1, Revision::Separated));
                call.link = link;
            }
            if let Some(turn) = transcript.turns.last_mut() {
                turn.calls.push(call);
            }
        }
    }
    transcript.revisions = Some(Box::new(corrector.revisions));
}

struct Corrector {
    corrections: BTreeMap<Position, Correction>,
    revisions: Revisions,
    kept_events: usize,
}

impl Corrector {
    /// Corrects the request of a turn, or the name of a call with this link. Tells whether it stays.
    fn correct(&mut self, position: Position, label: &mut String, link: Option<Link>) -> bool {
        let correction = self.corrections.remove(&position);
        let stays = !matches!(correction, Some(Correction::Removed));
        if let Some(correction) = correction {
            let revision = match (correction, link) {
                (Correction::Added, _) => Revision::Added,
                (Correction::Renamed(new), _) => Revision::Renamed(std::mem::replace(label, new)),
                (Correction::Removed, None) => Revision::RemovedTurn(std::mem::take(label)),
                (Correction::Removed, Some(link)) => Revision::RemovedCall(std::mem::take(label), link),
            };
            self.revisions.events.push((self.kept_events, revision));
        }
        self.kept_events += usize::from(stays);
        stays
    }
}
