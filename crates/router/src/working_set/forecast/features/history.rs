//! How many past tasks used the tool or its server, and how many of the tasks that were like this one?

use toolcue_bm25::internal::top;

use super::ForecastInputs;
use super::text::TextMatch;
use crate::ToolId;
use crate::model::layout::{Column, Describe, feature_group};
use crate::model::scale::{each, quick_ln, roots, saturated};
use crate::stats::tasks::{Key, Task};

/// A share of one in this many is at the bottom of the logarithmic scale.
const RARE: f32 = 300.0;
/// What a word of a request that calls have answered counts for.
const ANSWERED_WORD: f32 = 0.5;
/// A neighbour weighs its similarity, relative to the nearest one's, to this power.
const SHARPNESS: i32 = 3;
/// How many of the best text matches stand for the tools that the task will use.
const LIKELY_TOOLS: usize = 10;

feature_group! {
    Popularity as "popularity" {
        /// The root of the share of tasks that used the tool.
        share,
        /// That share on a logarithmic scale.
        log_share,
        /// How many tasks that was, whatever the share.
        known,
        /// The share of its server's most used tool, on a logarithmic scale.
        server_share,
        /// The root of its uses over that tool's.
        within_server,
    }
}

impl Popularity {
    pub(super) fn measure(inputs: &ForecastInputs) -> Self {
        let (uses, tasks) = (uses(inputs), inputs.tasks.len() + 1.0);
        let server_uses = inputs
            .step
            .profile
            .by_tool(&inputs.step.profile.best_by_server(&uses));
        Self {
            share: roots(each(&uses, |uses| uses / tasks)),
            log_share: each(&uses, |uses| log_scale(uses / tasks)),
            known: each(&uses, |uses| saturated(uses, 1.0)),
            server_share: each(&server_uses, |uses| log_scale(uses / tasks)),
            within_server: roots(
                uses.iter()
                    .zip(server_uses)
                    .map(|(own, best)| own / (best + 1.0))
                    .collect(),
            ),
        }
    }
}

impl Describe for Popularity<f32> {
    fn describe(&self) -> Option<String> {
        (self.share > 0.0).then(|| format!("was used by {} of recent tasks", percent(self.share)))
    }
}

feature_group! {
    /// Votes of the nearest past tasks, found in three ways. Each gives a share for the tool and for its server.
    SimilarTasks as "similar_tasks" {
        /// Among tasks with similar requests.
        by_request,
        server_by_request,
        /// The similarity of the nearest of those that used it.
        nearest,
        /// Among tasks that used the tools that this session has.
        by_calls,
        server_by_calls,
        /// Among tasks that used the tools that match this request.
        by_matches,
        server_by_matches,
    }
}

impl SimilarTasks {
    /// Also returns the similarity of the most similar request.
    pub(super) fn measure(inputs: &ForecastInputs, text: &TextMatch) -> (Self, f32) {
        let (context, tasks) = (&inputs.context, inputs.tasks);
        let weighted_stem = |word| if context.is_open(word) { 1.0 } else { ANSWERED_WORD };
        let stems: Vec<_> = context
            .words
            .iter()
            .map(|word| (Key::Stem(word.stem), weighted_stem(word)))
            .collect();
        let by_tools = |tools: Vec<(ToolId, f32)>| {
            let key = |(tool, weight)| Some((Key::Tool(inputs.step.name_map.first_name(tool)?), weight));
            // A tool that only this session has used is no key, whether or not the session is being recorded.
            let is_known = |&(key, _): &(Key, f32)| matches!(key, Key::Tool(name) if tasks.uses(name) > 0.0);
            Votes::new(
                inputs,
                &tasks.nearest(
                    &tools
                        .into_iter()
                        .filter_map(key)
                        .filter(is_known)
                        .collect::<Vec<_>>(),
                ),
            )
        };
        let neighbours = tasks.nearest(&stems);
        let by_request = Votes::new(inputs, &neighbours);
        let by_calls = by_tools(
            inputs
                .distinct_called()
                .into_iter()
                .map(|tool| (tool, 1.0))
                .collect(),
        );
        let by_matches = by_tools(top(&text.phrase, LIKELY_TOOLS, |_| true));
        let features = Self {
            by_request: by_request.tools,
            server_by_request: by_request.servers,
            nearest: by_request.nearest,
            by_calls: by_calls.tools,
            server_by_calls: by_calls.servers,
            by_matches: by_matches.tools,
            server_by_matches: by_matches.servers,
        };
        (
            features,
            neighbours
                .first()
                .map_or(0.0, |&(_, similarity)| similarity.min(1.0)),
        )
    }
}

impl Describe for SimilarTasks<f32> {
    fn describe(&self) -> Option<String> {
        if self.by_request > 0.0 {
            Some(format!(
                "was used by {} of similar tasks",
                percent(self.by_request)
            ))
        } else {
            (self.by_calls.max(self.by_matches) > 0.0)
                .then(|| "was used together with these tools".to_owned())
        }
    }
}

/// For each tool, how many tasks used it.
pub(super) fn uses(inputs: &ForecastInputs) -> Column {
    let tools = 0..inputs.step.index.catalog().len() as ToolId;
    tools
        .map(|tool| {
            inputs
                .step
                .name_map
                .first_name(tool)
                .map_or(0.0, |name| inputs.tasks.uses(name))
        })
        .collect()
}

/// Keeps 0 and 1.
fn log_scale(share: f32) -> f32 {
    quick_ln(1.0 + share * RARE) / quick_ln(1.0 + RARE)
}

fn percent(root_of_share: f32) -> String {
    format!("{:.0}%", (100.0 * root_of_share * root_of_share).max(1.0))
}

/// For each tool: the roots of the shares of the neighbours that used it, and that used its server.
struct Votes {
    tools: Column,
    servers: Column,
    nearest: Column,
}

impl Votes {
    fn new(inputs: &ForecastInputs, neighbours: &[(&Task, f32)]) -> Self {
        let profile = inputs.step.profile;
        let (mut tools, mut nearest, mut servers) =
            (inputs.zeros(), inputs.zeros(), vec![0.0; profile.servers.len()]);
        let weight_of = |similarity: f32| (similarity / neighbours[0].1).powi(SHARPNESS);
        let total: f32 = neighbours
            .iter()
            .map(|&(_, similarity)| weight_of(similarity))
            .sum();
        // A task uses a server as surely as it uses the surest of its tools.
        let mut server_shares: Vec<(usize, f32)> = Vec::new();
        for &(task, similarity) in neighbours {
            let weight = weight_of(similarity) / total;
            server_shares.clear();
            for (name, share) in task.tools() {
                let Some(tool) = inputs.step.name_map.tool(name) else {
                    continue;
                };
                let tool = tool as usize;
                tools[tool] += weight * share;
                nearest[tool] = nearest[tool].max(similarity.min(1.0) * share.sqrt());
                server_shares.push((profile.server_of[tool], share));
            }
            server_shares.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
            server_shares.dedup_by_key(|&mut (server, _)| server);
            for &(server, share) in &server_shares {
                servers[server] += weight * share;
            }
        }
        Self {
            tools: roots(tools),
            servers: profile.by_tool(&roots(servers)),
            nearest,
        }
    }
}
