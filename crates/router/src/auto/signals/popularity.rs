//! How much is the tool used at all, and does it tend to open a turn or a session?

use super::{Unit, flag, saturated, stretched};
use crate::auto::tallies::Context;

pub(super) const POPULARITY: Unit = Unit {
    name: "popularity",
    columns: &["share", "known", "well_known", "opens_turns", "opens_session"],
    measure: |scene| {
        let moment = scene.sources.moment;
        let (openings, _) = scene.counts(Some(Context::Opening));
        // Above zero if the tool usually stands where the next call will: first in a turn, or not first.
        let side = if moment.starts_turn() { 1.0 } else { -1.0 };
        let opens =
            openings.iter().zip(&scene.turns).map(|(first, all)| side * (2.0 * first - all) / (all + 1.0));
        let session_openings = scene.shares(moment.calls.is_empty().then_some(Context::SessionOpening));
        vec![
            stretched(scene.shares(Some(Context::Call))),
            scene.turns.iter().map(|&turns| flag(turns > 0.0)).collect(),
            scene.turns.iter().map(|&turns| saturated(turns, 6.0)).collect(),
            opens.collect(),
            stretched(session_openings),
        ]
    },
    describe: |values| {
        (values[0] > 0.0).then(|| format!("makes up {:.1}% of recent calls", 100.0 * values[0] * values[0]))
    },
};
