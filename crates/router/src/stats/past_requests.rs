//! Which past requests mean the same as this one?
//!
//! They are those of the training window, and are embedded with each fit, so that no route waits for them.

use std::sync::Arc;

use toolcue_bm25::internal::{IndexSnapshot, top};
use toolcue_cooccur::internal::Episode;

use crate::Error;
use crate::ToolId;
use crate::embeddings::similarity::{Similarity, above};
use crate::embeddings::{Embeddings, Vector, texts};
use crate::stats::episode::steps_of;
use crate::stats::{self, EpisodeKey, LeaveOutView};

/// The latest requests with this much text are embedded. That takes `english` about two minutes of one core, once.
const MAX_TEXT_BYTES: usize = 1_500_000;
const MAX_REQUESTS: usize = 10_000;
const NEIGHBOURS: usize = 20;

#[derive(Default)]
pub(crate) struct PastRequests {
    requests: Vec<PastRequest>,
    vectors: Vec<Vector>,
}

struct PastRequest {
    episode: EpisodeKey,
    text: String,
    /// By name, since the catalog and the history's numbers may change while this is in use.
    calls: Vec<String>,
    /// How many of `calls` made up the first step.
    first_step: usize,
}

/// A past turn whose request is near the current one.
pub(crate) struct MeaningNeighbour {
    pub(crate) similarity: f32,
    /// The distinct tools that it called successfully, and whether each was in its first step.
    pub(crate) calls: Vec<(ToolId, bool)>,
}

impl PastRequests {
    /// `names` are the history's tool names, by their numbers.
    pub(crate) fn new(
        episodes: &[Arc<Episode>],
        names: &[String],
        embeddings: &Embeddings,
    ) -> Result<Self, Error> {
        let requests = latest_requests(episodes, names);
        let texts: Vec<&str> = requests.iter().map(|request| &*request.text).collect();
        let vectors = embeddings.of_requests(&texts)?;
        Ok(Self { requests, vectors })
    }

    /// The nearest first.
    pub(crate) fn nearest(
        &self,
        similarity: &Similarity,
        stats: &LeaveOutView,
        index: &IndexSnapshot,
    ) -> Vec<MeaningNeighbour> {
        let Some((request, baseline)) = &similarity.request else {
            return Vec::new();
        };
        let scores: Vec<f32> = self
            .vectors
            .iter()
            .map(|past| above(*baseline, past.cosine(request)))
            .collect();
        let neighbour = |(at, similarity): (u32, f32)| {
            let past = &self.requests[at as usize];
            let calls = past.calls.iter().enumerate();
            let calls = calls.filter_map(|(at, name)| Some((index.resolve(name)?, at < past.first_step)));
            MeaningNeighbour {
                similarity,
                calls: calls.collect(),
            }
        };
        let nearest = top(&scores, NEIGHBOURS, |at| {
            stats.has(self.requests[at as usize].episode)
        });
        nearest.into_iter().map(neighbour).collect()
    }
}

fn latest_requests(episodes: &[Arc<Episode>], names: &[String]) -> Vec<PastRequest> {
    let (mut requests, mut bytes) = (Vec::new(), 0);
    for episode in episodes.iter().rev() {
        for turn in episode.turns.iter().rev() {
            let (mut calls, mut first_step) = (Vec::new(), 0);
            for step in steps_of(turn) {
                for call in step.iter().filter(|call| !call.failed) {
                    if !calls.contains(&call.tool) {
                        calls.push(call.tool);
                    }
                }
                if first_step == 0 {
                    first_step = calls.len();
                }
            }
            let Some(text) = texts::of_request(&turn.request)
                .into_iter()
                .next()
                .filter(|_| first_step > 0)
            else {
                continue;
            };
            bytes += text.len();
            if bytes > MAX_TEXT_BYTES || requests.len() == MAX_REQUESTS {
                return requests;
            }
            requests.push(PastRequest {
                episode: stats::key_of(episode),
                text,
                calls: calls.iter().map(|&name| names[name as usize].clone()).collect(),
                first_step,
            });
        }
    }
    requests
}
