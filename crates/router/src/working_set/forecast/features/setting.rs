//! What holds whatever the request: the kind of tool, and the kind of step and of history.

use toolcue_bm25::internal::highest;

use super::ForecastInputs;
use super::history::uses;
use crate::ToolId;
use crate::model::layout::{Describe, feature_group};
use crate::model::scale::FAIR_MATCH;
use crate::model::scale::{flag, saturated};

// Typical values, which are halfway up their scales.
const HALF_SERVER_SIZE: f32 = 10.0;
const HALF_DEFINITION_TERMS: f32 = 25.0;
const HALF_CALLED_TOOLS: f32 = 3.0;
const HALF_WORDS: f32 = 25.0;
const HALF_TASKS: f32 = 40.0;
const HALF_TOOLS_OF_TASK: f32 = 4.0;
/// The logarithm of a large catalog's size.
const LOG_LARGE_CATALOG: f32 = 8.0;

feature_group! {
    ToolKind as "kind" {
        /// Whether its name has a verb such as `list`, such as `create`, or such as `delete`.
        reads,
        writes,
        removes,
        /// Higher for a name of fewer words.
        short_name,
        /// How many distinct words its definition has.
        length,
        /// How many other tools its server has.
        server_size,
    }
}

impl ToolKind<f32> {
    pub(super) fn measure(inputs: &ForecastInputs, tool: ToolId) -> Self {
        let (index, profile) = (inputs.step.index, inputs.step.profile);
        let (verbs, server) = (profile.verbs[tool as usize], profile.server_of[tool as usize]);
        Self {
            reads: flag(verbs.reads),
            writes: flag(verbs.writes),
            removes: flag(verbs.removes),
            short_name: 2.0 / (2 + index.doc_stats(tool).name_terms) as f32,
            length: saturated(index.terms(tool).len() as f32, HALF_DEFINITION_TERMS),
            server_size: saturated((profile.servers[server].tools.len() - 1) as f32, HALF_SERVER_SIZE),
        }
    }
}

impl Describe for ToolKind<f32> {}

feature_group! {
    /// The same in every row.
    Setting as "setting" {
        starts_session,
        starts_turn,
        /// How many distinct tools have been called.
        called_tools,
        /// The length of the request.
        words,
        /// How good the best text match is.
        best_text,
        /// The logarithm of the number of tools.
        catalog_size,
        /// How many tasks the history has.
        history,
        /// How similar the nearest of their requests is.
        best_similarity,
        /// How many tools they used on average.
        tools_of_task,
        /// The share of uses that were a tool's only one. By Good-Turing, so many will be of unseen tools.
        novelty,
    }
}

impl Setting<f32> {
    pub(super) fn measure(inputs: &ForecastInputs, best_similarity: f32) -> Self {
        let (index, context, tasks) = (inputs.step.index, &inputs.context, inputs.tasks.len());
        let uses = uses(inputs);
        let all_uses: f32 = uses.iter().sum();
        let single_uses: f32 = uses.iter().filter(|&&uses| uses <= 1.0).sum();
        Self {
            starts_session: flag(inputs.called.is_empty()),
            starts_turn: flag(context.starts_turn() && inputs.called.len() <= context.calls.len()),
            called_tools: saturated(inputs.distinct_called().len() as f32, HALF_CALLED_TOOLS),
            words: saturated(context.current_words as f32, HALF_WORDS),
            best_text: saturated(highest(inputs.step.text), FAIR_MATCH * index.idf(None)),
            catalog_size: (uses.len() as f32).ln_1p() / LOG_LARGE_CATALOG,
            history: saturated(tasks, HALF_TASKS),
            best_similarity,
            tools_of_task: saturated(all_uses / tasks.max(1.0), HALF_TOOLS_OF_TASK),
            novelty: (single_uses + 1.0) / (all_uses + 1.0),
        }
    }
}

impl Describe for Setting<f32> {}
