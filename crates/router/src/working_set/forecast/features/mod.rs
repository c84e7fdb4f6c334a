//! What the forecast measures of every tool. Each file declares a group of features, as in `rank/next_call/features`.

mod dialogue;
mod history;
mod meaning;
mod server;
mod session;
mod setting;
mod text;

use toolcue_bm25::internal::{Scored, add_scaled, best_first};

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

/// Bounds the cost of a forecast. A working set holds far fewer tools, so those past this many have no chance.
const MAX_WEIGHED: usize = 700;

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

/// A row for each allowed tool, or in a large catalog for those that most speaks for.
pub(crate) fn measure(inputs: &ForecastInputs) -> FeatureMatrix {
    let text = TextMatch::measure(inputs);
    let (similar, best_similarity) = SimilarTasks::measure(inputs, &text);
    let mut groups = vec![
        (
            ServerMatch::GROUP,
            Vec::from(ServerMatch::measure(inputs, &text).into_array()),
        ),
        (TextMatch::GROUP, text.into_array().into()),
        (Popularity::GROUP, Popularity::measure(inputs).into_array().into()),
        (SimilarTasks::GROUP, similar.into_array().into()),
    ];
    if !inputs.called.is_empty() {
        groups.push((SessionUse::GROUP, SessionUse::measure(inputs).into_array().into()));
    }
    if !inputs.dialogue.is_empty() {
        groups.push((
            DialogueMatch::GROUP,
            DialogueMatch::measure(inputs).into_array().into(),
        ));
    }
    if let Some(similarity) = inputs.step.similarity {
        groups.push((
            Meaning::GROUP,
            Meaning::measure(inputs, similarity).into_array().into(),
        ));
    }
    let tools = tools_to_weigh(inputs, groups.iter().flat_map(|(_, columns)| columns));
    let layout = LAYOUTS.get(inputs.step.similarity.is_some());
    let mut matrix = MatrixBuilder::new(&layout, tools.iter().map(|&tool| (tool as usize, tool)), 0, 0);
    for (group, columns) in &groups {
        matrix.set_columns(group, columns);
    }
    matrix.set_in_each_row(&ToolKind::GROUP, |tool| {
        ToolKind::measure(inputs, tool).into_array()
    });
    matrix.set_everywhere(
        &Setting::GROUP,
        &Setting::measure(inputs, best_similarity).into_array(),
    );
    matrix.finish()
}

/// In the catalog's order.
fn tools_to_weigh<'a>(inputs: &ForecastInputs, columns: impl Iterator<Item = &'a Column>) -> Vec<ToolId> {
    let (count, admits) = (inputs.step.index.catalog().len(), inputs.step.admits);
    if count <= MAX_WEIGHED {
        return (0..count as ToolId).filter(|&tool| admits(tool)).collect();
    }
    let mut evidence = inputs.zeros();
    columns.for_each(|column| add_scaled(&mut evidence, column, 1.0));
    let mut allowed: Vec<Scored> = (0..).zip(evidence).filter(|&(tool, _)| admits(tool)).collect();
    if allowed.len() > MAX_WEIGHED {
        allowed.select_nth_unstable_by(MAX_WEIGHED, best_first);
    }
    let mut tools: Vec<ToolId> = allowed.iter().take(MAX_WEIGHED).map(|&(tool, _)| tool).collect();
    tools.sort_unstable();
    tools
}

/// For each row, a rough measure of how much speaks for its tool, which needs no weights.
pub(crate) fn evidence(features: &FeatureMatrix) -> Vec<f32> {
    let others = [ToolKind::GROUP, Setting::GROUP].map(|group| LAYOUTS.get(false).range(&group));
    let sum = |values: &[f32]| values.iter().sum::<f32>();
    let of_row = |row: &[f32]| sum(row) - others.iter().map(|range| sum(&row[range.clone()])).sum::<f32>();
    features.rows().map(of_row).collect()
}
