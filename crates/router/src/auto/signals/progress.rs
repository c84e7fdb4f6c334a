//! Requests name their tasks roughly in order. Which words has no call served yet?

use super::{Unit, flag};
use crate::auto::grid::{Grid, relative};
use crate::auto::scene::Scene;

pub(super) const PROGRESS: Unit = Unit {
    name: "progress",
    columns: &[
        "unserved",
        "earliest",
        "early",
        "just_after",
        "after",
        "same_sentence",
        "next_sentence",
        "place",
    ],
    measure: |scene| {
        let progress = Progress::new(scene);
        let grid = &scene.described;
        let words = &scene.sources.moment.words;
        let in_sentence = |sentence: Option<u32>| {
            let mask = sentence.and_then(|sentence| 1_u32.checked_shl(sentence)).unwrap_or(0);
            relative(
                grid.sum(|at| flag(words[at].sentences & mask != 0) * (0.3 + 0.7 * progress.unserved[at])),
            )
        };
        vec![
            relative(grid.sum(|at| progress.unserved[at])),
            progress.reading_from(0, 0.7, grid),
            progress.reading_from(0, 0.9, grid),
            progress.reading_from(progress.cursor, 0.7, grid),
            progress.reading_from(progress.cursor, 0.9, grid),
            in_sentence(Some(progress.sentence.unwrap_or(0))),
            in_sentence(Some(progress.sentence.map_or(1, |sentence| sentence + 1))),
            places(scene, progress.cursor),
        ]
    },
    describe: |values| {
        (values[1].max(values[3]) > 0.5).then(|| "fits the next part of the request".to_owned())
    },
};

pub(super) struct Progress {
    /// For each word of an open request, how far it still waits for a call, from 0 to 1.
    pub(super) unserved: Vec<f32>,
    /// How much each word of the current request could say about a tool, from 0 to 1.
    telling: Vec<f32>,
    /// The word after those that the last call served.
    pub(super) cursor: usize,
    /// The sentence that the last call served.
    sentence: Option<u32>,
}

impl Progress {
    pub(super) fn new(scene: &Scene) -> Self {
        let moment = scene.sources.moment;
        let rare_word = scene.sources.index.idf(None);
        // A word fits a tool by its definition or by their past together.
        let fit = |word: usize, slot: usize| {
            scene.described.row(word)[slot] / rare_word + 2.0 * scene.learned.row(word)[slot]
        };
        let best_fit = |word: usize| scene.described.peak(word) / rare_word + 2.0 * scene.learned.peak(word);
        let mut unserved: Vec<f32> = moment.words.iter().map(|word| flag(moment.is_open(word))).collect();
        let (mut cursor, mut sentence) = (0, None);
        for slot in moment.in_turn().iter().filter_map(|call| scene.slot_of_call(call)) {
            let gains: Vec<f32> =
                (0..moment.current_words).map(|word| fit(word, slot) * (0.15 + unserved[word])).collect();
            let ahead = |word: usize| {
                if word + 2 < cursor { 0.6 } else { 0.985_f32.powi(word.saturating_sub(cursor) as i32) }
            };
            let around = |word: usize| {
                gains[word] + gains[word.saturating_sub(2)..gains.len().min(word + 3)].iter().sum::<f32>()
            };
            let centres = (0..gains.len())
                .rev()
                .filter(|&word| gains[word] > 0.0)
                .map(|word| (word, around(word) * ahead(word)));
            if let Some((centre, _)) = centres.max_by(|a, b| a.1.total_cmp(&b.1)) {
                cursor = centre + 1;
                sentence = Some(moment.words[centre].sentences.trailing_zeros());
            }
            for (word, unserved) in unserved.iter_mut().enumerate().filter(|&(word, _)| best_fit(word) > 0.0)
            {
                *unserved *= 1.0 - (1.5 * fit(word, slot) / best_fit(word)).min(1.0);
            }
        }
        let telling = (0..moment.current_words).map(|word| best_fit(word).min(1.0)).collect();
        Self { unserved, telling, cursor, sentence }
    }

    /// Scores the unserved words from `start` on. Each telling one leaves `keeps` of the attention for the rest.
    pub(super) fn reading_from(&self, start: usize, keeps: f32, grid: &Grid) -> Vec<f32> {
        let mut weights = vec![0.0; self.unserved.len()];
        let mut attention = 1.0;
        for (word, telling) in self.telling.iter().enumerate().skip(start) {
            weights[word] = attention * self.unserved[word];
            attention *= 1.0 - (1.0 - keeps) * telling * self.unserved[word];
        }
        relative(grid.sum(|word| weights[word]))
    }
}

/// How far past the cursor each candidate's words stand on average, from -1 to 1.
fn places(scene: &Scene, cursor: usize) -> Vec<f32> {
    let (mut weights, mut sums) = (vec![1e-6; scene.len()], vec![0.0; scene.len()]);
    for word in 0..scene.sources.moment.current_words {
        let distance = word as f32 - cursor as f32;
        let distance = distance / (distance.abs() + 8.0);
        for ((weight, sum), value) in weights.iter_mut().zip(&mut sums).zip(scene.described.row(word)) {
            *weight += value * value;
            *sum += value * value * distance;
        }
    }
    sums.iter().zip(weights).map(|(sum, weight)| sum / weight).collect()
}
