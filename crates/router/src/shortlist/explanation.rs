//! Why is this tool on the list?

use std::fmt;

use super::{Basis, Evidence};
use crate::ToolId;
use crate::model::layout::Part;
use crate::stats::health::Failing;

/// Why a tool is on a shortlist. Displays as its reasons in plain words.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// The words of the request that the tool has.
    pub words: Vec<String>,
    /// How often it followed each call of the last step.
    pub follows: Vec<FollowCount>,
    /// The parts of its score, the largest first.
    pub parts: Vec<Part>,
}

/// How often a tool followed another.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct FollowCount {
    /// The tool that came before. `None` if the filters deny it.
    pub after: Option<String>,
    /// The times that this tool followed it. A fraction under decay.
    pub count: f32,
    /// The times that any tool did.
    pub total: f32,
}

/// The summary gives this many of the largest parts, and these always.
const LEADING_PARTS: usize = 3;
const ALWAYS_TOLD: [&str; 4] = ["working_set", "text", "follows", "failures"];

impl Explanation {
    pub(crate) fn new(evidence: &Evidence, tool: ToolId, score: f32, failing: Option<Failing>) -> Self {
        let (index, query) = (&evidence.text.snapshot.index, &evidence.text.query);
        let words: Vec<_> = index
            .matches(query, tool)
            .map(|(word, _)| query.spelling(word).to_owned())
            .collect();
        let follows = follow_counts(evidence, tool);
        let text_reason = if query.named.iter().flatten().any(|&named| named == tool) {
            Some("the request is its name".to_owned())
        } else {
            listed(words.iter().map(|word| format!("\"{word}\""))).map(|words| format!("matches {words}"))
        };
        let follows_reason = listed(follows.iter().map(FollowCount::to_string));

        let mut parts: Vec<Part> = Vec::new();
        match &evidence.basis {
            Basis::WorkingSet(reasons) => {
                parts = reasons.parts(tool);
                reword(&mut parts, "text", text_reason);
            }
            Basis::Blend(weight) => {
                let followed = weight * evidence.follows.share_of(tool);
                parts
                    .extend(text_reason.map(|reason| Part::new("text", (score - followed).max(0.0), reason)));
                parts.extend(follows_reason.map(|reason| Part::new("follows", followed, reason)));
            }
            Basis::NextCall(prediction, signals) => {
                parts.extend(
                    prediction
                        .iter()
                        .flat_map(|prediction| prediction.parts(tool, signals)),
                );
                // These two can be told with their words and counts.
                reword(&mut parts, "text", text_reason);
                reword(&mut parts, "follows", follows_reason);
                parts.extend(
                    failing.map(|failing| Part::new("failures", failing.penalty().ln(), failing.to_string())),
                );
            }
        }
        parts.sort_by(|a, b| b.value.total_cmp(&a.value));
        Self {
            words,
            follows,
            parts,
        }
    }
}

/// Gives a signal's part a better reason, if there is one.
fn reword(parts: &mut Vec<Part>, signal: &str, reason: Option<String>) {
    let Some(reason) = reason else { return };
    match parts.iter_mut().find(|part| part.signal == signal) {
        Some(part) => part.reason = reason,
        None => parts.push(Part::new(signal, 0.0, reason)),
    }
}

/// A tool that the filters deny is not named. Under filters, nor is one that the catalog lacks.
fn follow_counts(evidence: &Evidence, tool: ToolId) -> Vec<FollowCount> {
    let mut counts = Vec::new();
    for row in evidence.follows.0.iter().filter(|row| row.count_of(tool) > 0.0) {
        let after = match row.tool {
            Some(last) if evidence.text.filter.admits(last) => {
                Some(evidence.text.snapshot.tool(last).name().to_owned())
            }
            None if !evidence.text.filter.filters() => Some(row.unknown_name.clone()),
            _ => None,
        };
        counts.push(FollowCount {
            after,
            count: row.count_of(tool),
            total: row.total,
        });
    }
    counts
}

/// `None` if there are no items.
fn listed(items: impl Iterator<Item = String>) -> Option<String> {
    items.reduce(|all, next| format!("{all}, {next}"))
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut reasons = Vec::new();
        for (place, part) in self.parts.iter().enumerate() {
            if (place < LEADING_PARTS && part.value > 0.0) || ALWAYS_TOLD.contains(&part.signal.as_str()) {
                reasons.push(part.reason.as_str());
            }
        }
        if reasons.is_empty() {
            f.pad("neither words nor history speak for it")
        } else {
            f.pad(&reasons.join("; "))
        }
    }
}

impl fmt::Display for FollowCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [count, total] = [self.count, self.total].map(|times| (times * 10.0).round() / 10.0);
        write!(
            f,
            "followed {} in {count} of {total} runs",
            self.after.as_deref().unwrap_or("the last call")
        )
    }
}
