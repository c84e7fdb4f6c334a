//! Why is this tool not on the list?

use toolcue_catalog::Tool;
use toolcue_catalog::internal::nearest;

use super::{Basis, Shortlist};
use crate::ToolId;
use crate::rank::select::Miss;
use crate::working_set::Reasons;

impl Shortlist {
    /// Why the tool of this name is not listed: the filter or limit that cut it, or its score and the one that it
    /// needed. `None` if it is listed.
    ///
    /// This is for the developer. It tells of denied tools, so do not pass it on to the model.
    pub fn why_not(&self, name: &str) -> Option<String> {
        let (snapshot, filter) = (&self.evidence.text.snapshot, &self.evidence.text.filter);
        let Some(tool) = snapshot.index.resolve(name) else {
            let allowed = filter
                .allowed(snapshot.catalog())
                .map(|(_, tool)| Tool::name(tool));
            let hint = nearest(name, allowed, 1)
                .pop()
                .map(|other| format!("; did you mean {other:?}?"));
            return Some(format!(
                "the catalog has no such tool{}",
                hint.unwrap_or_default()
            ));
        };
        if self.hits.iter().any(|hit| hit.id == tool) {
            return None;
        }
        Some(match &self.evidence.basis {
            _ if !filter.admits(tool) => filter
                .denying_rule(snapshot.tool(tool))
                .unwrap_or_else(|| "this run does not offer it".to_owned()),
            Basis::WorkingSet(reasons) => self.why_not_held(tool, reasons),
            _ => self.why_outranked(tool),
        })
    }

    fn why_outranked(&self, tool: ToolId) -> String {
        let (evidence, score) = (&self.evidence, self.evidence.scores[tool as usize]);
        if score == 0.0 {
            return "neither words nor history speak for it".to_owned();
        }
        let tokens = self
            .step_budget
            .as_ref()
            .map_or(0, |_| evidence.text.costs().each[tool as usize]);
        let listed = self.hits.iter().map(|hit| hit.id);
        let noted = self
            .near_misses
            .iter()
            .find(|miss| miss.0 == tool)
            .map(|miss| miss.1);
        let miss = noted.or_else(|| {
            self.cutoff
                .obstacle((tool, score), tokens, listed, &evidence.text.snapshot.index)
        });
        let lowest = self
            .hits
            .iter()
            .filter(|hit| !hit.pinned)
            .map(|hit| hit.score)
            .reduce(f32::min);
        let reason = match (miss.unwrap_or(Miss::Outranked), lowest) {
            (Miss::Outranked, Some(lowest)) => format!("the list was full down to {}", rounded(lowest)),
            (Miss::BelowFloor, _) => format!(
                "the floor is {}",
                rounded(evidence.scale.apply(self.cutoff.floor))
            ),
            (miss, _) => self.in_words(miss),
        };
        format!("its score is {}: {reason}", rounded(evidence.scale.apply(score)))
    }

    fn why_not_held(&self, tool: ToolId, reasons: &Reasons) -> String {
        let Some(price) = reasons.threshold_per_token else {
            return "this step kept the previous list, so that the prompt cache holds".to_owned();
        };
        let tokens = self.evidence.text.costs().each[tool as usize];
        let (probability, threshold) = (reasons.probability(tool), (price * tokens as f64) as f32);
        let outcome = if probability <= threshold {
            ""
        } else if reasons.is_held_back {
            ", but changing the list now would cost more of the prompt cache than it saves"
        } else {
            ", but the limits or the provider leave no room"
        };
        format!(
            "its probability of being used is {}, and its {tokens} tokens pay from {}{outcome}",
            rounded(probability),
            rounded(threshold)
        )
    }

    pub(super) fn in_words(&self, miss: Miss) -> String {
        match miss {
            Miss::TooLarge { tokens, left } => format!("takes {tokens} tokens, and {left} were left"),
            Miss::NearDuplicateOf(other) => {
                format!(
                    "nearly the same as {}",
                    self.evidence.text.snapshot.tool(other).name()
                )
            }
            Miss::BelowFloor => "scores below the floor".to_owned(),
            Miss::Outranked => "the list was full".to_owned(),
        }
    }
}

fn rounded(score: f32) -> String {
    const LEAST_SHOWN: f32 = 1e-4;
    if score < LEAST_SHOWN {
        format!("under {LEAST_SHOWN}")
    } else {
        format!("{score:.4}")
    }
}
