//! What whole tasks cost under each policy.

use serde::Serialize;
use toolcue::{ModelRules, Prices};

use super::player::Played;
use crate::metrics::mean;

/// The cost of whole tasks, with prompt caching counted. A task is one session.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WholeTasks {
    /// The sessions that called an allowed tool of the catalog.
    pub tasks: usize,
    /// In a history, how many of them have the same requests as an earlier one.
    pub repeats: usize,
    /// The tokens of all allowed tools.
    pub catalog_tokens: usize,
    /// The model that the tasks were priced for.
    pub model: String,
    /// Its provider's prices and rules.
    pub rules: ModelRules,
    /// The sizes that were assumed, and the price of a search.
    pub prices: Prices,
    /// The median size of the steps whose size the log tells. Those steps count at their own sizes.
    pub measured_step_tokens: Option<usize>,
    /// The bill if no tool were ever sent, which no policy can go below.
    pub bill_without_tools: f64,
    /// One for each policy, in busy traffic, where a task finds in the cache what the ones before it began with.
    pub policies: Vec<TaskCosts>,
    /// The same in quiet traffic, where the cache has expired before each task.
    pub quiet: Vec<TaskCosts>,
    /// Busy traffic without the repeats, if there are any.
    pub new_tasks: Option<Vec<TaskCosts>>,
}

impl WholeTasks {
    /// The costs of one policy.
    pub fn policy(&self, policy: Policy) -> Option<&TaskCosts> {
        self.policies.iter().find(|costs| costs.policy == policy)
    }
}

/// A way to decide which tools a model is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Policy {
    /// Every allowed tool, always.
    EveryTool,
    /// No router: the model searches for each tool, and gets five definitions in the answer.
    SearchAlone,
    /// A fresh shortlist by `auto` for each step, and what this turn's searches found.
    PerStep,
    /// A working set, delivered as the request's tools.
    WorkingSetList,
    /// A working set, whose later tools are added inside the conversation. This is the adapters' default.
    WorkingSetInline,
    /// No tool at all, as the least that a bill can be.
    #[doc(hidden)]
    NoTools,
}

impl Policy {
    /// The baseline first.
    pub(super) const ALL: [Self; 6] = [
        Self::EveryTool,
        Self::SearchAlone,
        Self::PerStep,
        Self::WorkingSetList,
        Self::WorkingSetInline,
        Self::NoTools,
    ];
}

/// What one policy cost.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TaskCosts {
    /// Which.
    pub policy: Policy,
    /// The cost of the input, over that of sending every tool.
    pub bill: f64,
    /// The mean number of searches in a task. Each is an extra model call.
    pub searches: f64,
    /// The share of tasks with no search.
    pub without_search: f64,
    /// The mean number of times in a task that the request's tools changed.
    pub list_changes: f64,
    /// The mean tokens of a model call's tools.
    pub tool_tokens: f64,
}

impl TaskCosts {
    pub(super) fn new<'a>(
        policy: Policy,
        bill: f64,
        tasks: impl Iterator<Item = &'a Played> + Clone,
    ) -> Self {
        let model_calls: usize = tasks.clone().map(|task| task.model_calls).sum();
        Self {
            policy,
            bill,
            searches: mean(tasks.clone().map(|task| task.searches as f64)),
            without_search: mean(tasks.clone().map(|task| task.searches == 0)),
            list_changes: mean(tasks.clone().map(|task| task.list_changes as f64)),
            tool_tokens: tasks.map(|task| task.tool_tokens).sum::<usize>() as f64 / model_calls.max(1) as f64,
        }
    }
}
