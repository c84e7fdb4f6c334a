//! Do people use these words when they need this tool, whatever its description says?

use toolcue_bm25::internal::highest;

use super::progress::Progress;
use super::text::{best_sentence, reciprocal_ranks};
use super::{Unit, saturated};
use crate::auto::grid::relative;
use crate::auto::moment::OPEN_WORD;
use crate::auto::scene::Scene;
use crate::auto::tallies::Context;

pub(super) const VOCABULARY: Unit = Unit {
    name: "usual_words",
    columns: &[
        "relative",
        "absolute",
        "rank",
        "likelihood",
        "likeliest",
        "sentence",
        "unserved",
        "earliest",
        "just_after",
        "after",
        "opening",
    ],
    measure,
    describe: |values| (values[0] > 0.0).then(|| "past requests for it used these words".to_owned()),
};

fn measure(scene: &Scene) -> Vec<Vec<f32>> {
    if scene.sources.recall.cases() == 0 {
        return vec![vec![0.0; scene.len()]; VOCABULARY.columns.len()];
    }
    let (grid, moment) = (&scene.learned, scene.sources.moment);
    let progress = Progress::new(scene);
    let sums = grid.sum(|word| if word < moment.current_words { 1.0 } else { OPEN_WORD });
    let best = highest(&scene.likelihood);
    vec![
        relative(sums.clone()),
        sums.iter().map(|&sum| saturated(sum, 1.0)).collect(),
        reciprocal_ranks(&sums),
        scene.likelihood.iter().map(|&gain| gain / (gain.abs() + 5.0)).collect(),
        scene
            .likelihood
            .iter()
            .map(|&gain| if gain > 0.0 { 2.0 / (2.0 + best - gain) } else { 0.0 })
            .collect(),
        best_sentence(scene, grid),
        relative(grid.sum(|word| progress.unserved[word])),
        progress.reading_from(0, 0.75, grid),
        progress.reading_from(progress.cursor, 0.7, grid),
        progress.reading_from(progress.cursor, 0.9, grid),
        openings(scene),
    ]
}

/// How surely the open words led to each candidate as a turn's first call.
fn openings(scene: &Scene) -> Vec<f32> {
    let moment = scene.sources.moment;
    let mut sums = vec![0.0; scene.len()];
    for word in moment.words.iter().filter(|word| moment.starts_turn() && moment.is_open(word)) {
        let shares = scene.shares(Some(Context::OpeningWord(word.stem)));
        sums.iter_mut().zip(shares).for_each(|(sum, share)| *sum += share * share);
    }
    super::stretched(relative(sums))
}
