//! Why is this tool on the list?

use std::fmt;

use crate::Weight;
use crate::rank::Evidence;
use crate::rank::health::Failing;
use crate::snapshot::name_map::ToolId;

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

/// One signal's part in a score.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Part {
    /// The signal's name.
    pub signal: String,
    /// With a fixed weight, the parts add up to the score. With `auto`, this is how much the signal
    /// raises the tool's log-odds, and is negative where it lowers them.
    pub value: f32,
    /// What the signal saw, in plain words.
    pub reason: String,
}

/// The summary gives this many of the largest parts, and these always.
const LEADING_PARTS: usize = 3;
const ALWAYS_TOLD: [&str; 4] = ["working_set", "text", "follows", "failures"];

impl Explanation {
    pub(crate) fn new(evidence: &Evidence, tool: ToolId, score: f32, failing: Option<Failing>) -> Self {
        let (index, query) = (&evidence.snapshot.index, &evidence.query);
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
        if let Some(reasons) = &evidence.working_set {
            parts = reasons.parts(tool);
            Part::reword(&mut parts, "text", text_reason);
        } else if let Weight::Fixed(weight) = evidence.router.0.weight {
            let followed = weight as f32 * evidence.follows.share_of(tool);
            parts.extend(text_reason.map(|reason| Part::new("text", (score - followed).max(0.0), reason)));
            parts.extend(follows_reason.map(|reason| Part::new("follows", followed, reason)));
        } else {
            if let Some(prediction) = &evidence.prediction {
                parts = prediction.parts(tool, &evidence.router.0.signals);
            }
            // These two can be told with their words and counts.
            Part::reword(&mut parts, "text", text_reason);
            Part::reword(&mut parts, "follows", follows_reason);
            if let Some(failing) = failing {
                parts.push(Part::new("failures", failing.penalty().ln(), failing.to_string()));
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

impl Part {
    pub(crate) fn new(signal: &str, value: f32, reason: String) -> Self {
        Self {
            signal: signal.to_owned(),
            value,
            reason,
        }
    }

    /// Gives a signal's part a better reason, if there is one.
    fn reword(parts: &mut Vec<Self>, signal: &str, reason: Option<String>) {
        let Some(reason) = reason else { return };
        match parts.iter_mut().find(|part| part.signal == signal) {
            Some(part) => part.reason = reason,
            None => parts.push(Self::new(signal, 0.0, reason)),
        }
    }
}

/// A tool that the filters deny is not named. Under filters, nor is one that the catalog lacks.
pub(super) fn follow_counts(evidence: &Evidence, tool: ToolId) -> Vec<FollowCount> {
    let mut counts = Vec::new();
    for row in evidence.follows.0.iter().filter(|row| row.count_of(tool) > 0.0) {
        let after = match row.tool {
            Some(last) if evidence.filter.admits(last) => {
                Some(evidence.snapshot.tool(last).name().to_owned())
            }
            None if !evidence.filter.filters() => Some(row.unknown_name.clone()),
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
