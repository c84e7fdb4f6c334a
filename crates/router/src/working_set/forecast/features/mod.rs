//! What the forecast measures of every tool. Each file declares a group of features, as in `rank/next_call/features`.

mod dialogue;
mod history;
mod meaning;
mod server;
mod session;
mod setting;
mod text;

use self::dialogue::DialogueMatch;
use self::history::{Popularity, SimilarTasks};
use self::meaning::Meaning;
use self::server::ServerMatch;
use self::session::SessionUse;
use self::setting::{Setting, ToolKind};
use self::text::TextMatch;
use crate::ToolId;
use crate::model::dialogue::Dialogue;
use crate::model::facts::StepFacts;
use crate::model::layout::{Column, Layouts};
use crate::model::matrix::{FeatureMatrix, MatrixBuilder};
use crate::stats::context::SessionContext;
use crate::stats::tasks::TaskView;

pub(crate) const LAYOUTS: Layouts = Layouts {
    groups: &[
        TextMatch::GROUP,
        DialogueMatch::GROUP,
        ServerMatch::GROUP,
        SessionUse::GROUP,
        Popularity::GROUP,
        SimilarTasks::GROUP,
        ToolKind::GROUP,
        Setting::GROUP,
        Meaning::GROUP,
    ],
    embedding_groups: 1,
};

/// All that a forecast goes by. Routing and fitting both build it here, so they see the same.
pub(crate) struct ForecastInputs<'a> {
    pub(crate) step: StepFacts<'a>,
    pub(crate) tasks: &'a TaskView<'a>,
    pub(crate) dialogue: Dialogue,
    context: SessionContext,
    /// The tools that the session has called successfully, in order and with repeats.
    called: Vec<ToolId>,
}

impl<'a> ForecastInputs<'a> {
    /// `about_to_call` is what a search has just found. It counts as called, for what it says of the rest.
    pub(crate) fn new(step: StepFacts<'a>, tasks: &'a TaskView<'a>, about_to_call: Option<ToolId>) -> Self {
        let context = SessionContext::new(step.transcript, step.query, step.index, step.name_map, |_| None);
        let called = context
            .calls
            .iter()
            .filter_map(|call| call.tool)
            .chain(about_to_call)
            .collect();
        Self {
            step,
            tasks,
            dialogue: Dialogue::new(step.transcript, step.index),
            context,
            called,
        }
    }

    fn zeros(&self) -> Column {
        vec![0.0; self.step.index.catalog().len()]
    }

    /// The distinct tools that were called, the latest first.
    fn distinct_called(&self) -> Vec<ToolId> {
        let mut distinct = Vec::new();
        for &tool in self.called.iter().rev() {
            if !distinct.contains(&tool) {
                distinct.push(tool);
            }
        }
        distinct
    }
}

/// A row for each allowed tool.
pub(crate) fn measure(inputs: &ForecastInputs) -> FeatureMatrix {
    let tools = 0..inputs.step.index.catalog().len() as ToolId;
    let allowed = tools
        .filter(|&tool| (inputs.step.admits)(tool))
        .map(|tool| (tool as usize, tool));
    let layout = LAYOUTS.get(inputs.step.similarity.is_some());
    let mut matrix = MatrixBuilder::new(&layout, allowed, 0, 0);
    let (text, popularity) = (TextMatch::measure(inputs), Popularity::measure(inputs));
    let (similar, best_similarity) = SimilarTasks::measure(inputs, &text);
    matrix.set_everywhere(
        &Setting::GROUP,
        &Setting::measure(inputs, best_similarity).into_array(),
    );
    matrix.set_columns(
        &ServerMatch::GROUP,
        &ServerMatch::measure(inputs, &text).into_array(),
    );
    matrix.set_columns(&SessionUse::GROUP, &SessionUse::measure(inputs).into_array());
    matrix.set_columns(&ToolKind::GROUP, &ToolKind::measure(inputs).into_array());
    matrix.set_columns(&TextMatch::GROUP, &text.into_array());
    matrix.set_columns(&Popularity::GROUP, &popularity.into_array());
    matrix.set_columns(&SimilarTasks::GROUP, &similar.into_array());
    if inputs.dialogue.passages().next().is_some() {
        matrix.set_columns(
            &DialogueMatch::GROUP,
            &DialogueMatch::measure(inputs).into_array(),
        );
    }
    if let Some(similarity) = inputs.step.similarity {
        matrix.set_columns(
            &Meaning::GROUP,
            &Meaning::measure(inputs, similarity).into_array(),
        );
    }
    matrix.finish()
}

/// For each row, a rough measure of how much speaks for its tool, which needs no weights.
pub(crate) fn evidence(features: &FeatureMatrix) -> Vec<f32> {
    let others = [ToolKind::GROUP, Setting::GROUP].map(|group| LAYOUTS.get(false).range(&group));
    let sum = |values: &[f32]| values.iter().sum::<f32>();
    let of_row = |row: &[f32]| sum(row) - others.iter().map(|range| sum(&row[range.clone()])).sum::<f32>();
    features.rows().map(of_row).collect()
}
