//! What `auto` measures of each candidate. Each file declares a group of features.
//!
//! To add a feature, give its group a field and a value for it. A new group also goes into [`LAYOUTS`] and
//! [`measure`]. Then regenerate the shipped weights, as docs/ranking.md describes.

pub(crate) mod confidence;
mod dialogue;
mod earlier_text;
mod follows;
mod likeness;
mod meaning;
mod popularity;
mod progress;
mod repeats;
mod server;
mod shared;
mod similar;
mod step;
mod terms;
mod text;
mod usual_words;

use self::dialogue::DialogueMatch;
use self::earlier_text::EarlierText;
use self::follows::Follows;
use self::likeness::Likeness;
use self::meaning::{Meaning, MeaningSetting, SameMeaning};
use self::popularity::Popularity;
use self::progress::{Progress, Reading};
use self::repeats::Repeats;
use self::server::ServerUse;
use self::shared::FeatureContext;
use self::similar::SimilarRequests;
use self::step::{OtherTools, StepKind};
use self::text::Text;
use self::usual_words::UsualWords;
use crate::model::layout::Layouts;
use crate::model::matrix::{FeatureMatrix, MatrixBuilder};
use crate::rank::next_call::inputs::RankInputs;

pub(crate) const LAYOUTS: Layouts = Layouts {
    groups: &[
        Text::GROUP,
        EarlierText::GROUP,
        DialogueMatch::GROUP,
        ServerUse::GROUP,
        Progress::GROUP,
        Likeness::GROUP,
        Repeats::GROUP,
        Follows::GROUP,
        Popularity::GROUP,
        SimilarRequests::GROUP,
        UsualWords::GROUP,
        StepKind::GROUP,
        OtherTools::GROUP,
        Meaning::GROUP,
        SameMeaning::GROUP,
        MeaningSetting::GROUP,
    ],
    embedding_groups: 3,
};

/// A row for each allowed candidate, and a last one for all other tools. `None` if there is no candidate.
pub(crate) fn measure(inputs: &RankInputs) -> Option<FeatureMatrix> {
    let shared = &FeatureContext::new(inputs)?;
    let reading = Reading::new(shared);
    let allowed = shared
        .tools()
        .iter()
        .copied()
        .enumerate()
        .filter(|&(_, tool)| inputs.admits(tool));
    let layout = LAYOUTS.get(inputs.step.similarity.is_some());
    let mut matrix = MatrixBuilder::new(&layout, allowed, 1, inputs.step.custom.len());
    matrix.set_columns(&Text::GROUP, &Text::measure(shared).into_array());
    matrix.set_columns(&EarlierText::GROUP, &EarlierText::measure(shared).into_array());
    if !inputs.dialogue.is_empty() {
        matrix.set_columns(
            &DialogueMatch::GROUP,
            &DialogueMatch::measure(shared).into_array(),
        );
    }
    matrix.set_columns(&ServerUse::GROUP, &ServerUse::measure(shared).into_array());
    matrix.set_columns(
        &Progress::GROUP,
        &Progress::measure(shared, &reading).into_array(),
    );
    matrix.set_columns(&Likeness::GROUP, &Likeness::measure(shared).into_array());
    matrix.set_columns(&Repeats::GROUP, &Repeats::measure(shared).into_array());
    matrix.set_columns(&Follows::GROUP, &Follows::measure(shared).into_array());
    matrix.set_columns(&Popularity::GROUP, &Popularity::measure(shared).into_array());
    if inputs.stats.requests() > 0 {
        matrix.set_columns(
            &SimilarRequests::GROUP,
            &SimilarRequests::measure(shared).into_array(),
        );
        matrix.set_columns(
            &UsualWords::GROUP,
            &UsualWords::measure(shared, &reading).into_array(),
        );
    }
    matrix.set_everywhere(&StepKind::GROUP, &StepKind::measure(shared).into_array());
    matrix.set_in_last_row(&OtherTools::GROUP, &OtherTools::measure(shared).into_array());
    if let Some(similarity) = inputs.step.similarity {
        matrix.set_columns(
            &Meaning::GROUP,
            &Meaning::measure(shared, similarity).into_array(),
        );
        matrix.set_columns(&SameMeaning::GROUP, &SameMeaning::measure(shared).into_array());
        matrix.set_everywhere(
            &MeaningSetting::GROUP,
            &MeaningSetting::measure(shared, similarity).into_array(),
        );
    }
    for (number, scores) in inputs.step.custom.iter().enumerate() {
        matrix.set_extra_column(number, &shared.column_of(scores));
    }
    Some(matrix.finish())
}

/// Whether a row shows that a request much like this one called the tool, and that another turn did too.
pub(crate) fn has_precedent(values: &[f32]) -> bool {
    const MUCH_LIKE: f32 = 0.35;
    /// What `well_known` is after two turns.
    const CALLED_TWICE: f32 = 0.25;

    let layout = LAYOUTS.get(false);
    let similar = SimilarRequests::read(&values[layout.range(&SimilarRequests::GROUP)]);
    let popularity = Popularity::read(&values[layout.range(&Popularity::GROUP)]);
    similar.nearest >= MUCH_LIKE && popularity.well_known >= CALLED_TWICE
}
