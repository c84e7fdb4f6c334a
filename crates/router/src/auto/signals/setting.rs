//! What kind of step is this? These are the same for every candidate, and shift the weight of the rest.

use toolcue_bm25::internal::highest;

use super::{Unit, flag, saturated};
use crate::auto::tallies::Context;

pub(super) const SETTING: Unit = Unit {
    name: "setting",
    columns: &[
        "starts_turn",
        "starts_session",
        "calls_in_turn",
        "later_turn",
        "words",
        "best_text",
        "history",
        "last_known",
        "best_likeness",
        "parallel",
        "sequential",
    ],
    measure: |scene| {
        let (sources, moment) = (&scene.sources, scene.sources.moment);
        let text: Vec<f32> = scene.candidates.tools.iter().map(|&tool| sources.text[tool as usize]).collect();
        let [opening, in_turns] =
            [Context::Opening, Context::Turn].map(|all| sources.recall.row(all).total as f32);
        let cases = sources.recall.cases() as f32;
        let values = [
            flag(moment.starts_turn()),
            flag(moment.calls.is_empty()),
            saturated(moment.in_turn().len() as f32, 3.0),
            flag(moment.earlier_turns > 0),
            saturated(moment.current_words as f32, 15.0),
            saturated(highest(&text), 3.0 * sources.index.idf(None)),
            saturated(cases, 50.0),
            saturated(sources.follows_seen, 6.0),
            sources.neighbours.first().map_or(0.0, |&(_, likeness)| likeness.min(1.0)),
            (opening - cases).max(0.0) / (opening + 5.0),
            (in_turns - opening).max(0.0) / (in_turns + 5.0),
        ];
        values.map(|value| vec![value; scene.len()]).into()
    },
    describe: |_| None,
};
