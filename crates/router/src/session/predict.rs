//! Is history confident enough about the next call to send its schema along with a result?

use toolcue_catalog::Tool;
use toolcue_cooccur::{Call, Outcome};

use super::Conversation;
use crate::{Error, Hit, Limits, Router};

/// The least score at which a prediction is sent. It saved the most searches on training sessions.
pub const DEFAULT_CONFIDENCE: f32 = 0.3;
/// The share of what followed a tool from which the plain count is trusted.
const MAJORITY: f32 = 0.5;
/// Deep enough to hold a tool that one run alone speaks for.
const CANDIDATES: usize = 64;

/// The tool that is likeliest to be called next.
#[derive(Debug, Clone)]
pub struct NextCall {
    /// Never the tool that was just called.
    pub tool: Tool,
    /// From 0 to 1.
    pub score: f32,
}

impl Conversation {
    /// What would come next if a call of `called`, which is not in the conversation yet, succeeds.
    ///
    /// Only the filters of `limits` count. `is_listed` tells the tools whose schemas the model has anyway.
    pub fn predict(
        &self,
        router: &Router,
        called: &str,
        limits: &Limits,
        is_listed: impl Fn(&Tool) -> bool,
    ) -> Result<Option<NextCall>, Error> {
        let mut after = self.clone();
        after.add_call(Call::new(called, Outcome::Ok));
        let limits = limits.filters_only().k(CANDIDATES);
        let shortlist = router
            .rank(after.transcript(), &limits, self.key())?
            .shortlist(&limits, &[])?;
        let mut candidates = shortlist
            .hits()
            .iter()
            .filter(|hit| hit.name() != called && !is_listed(hit.tool()));
        let first = candidates.next();

        // The router needs several runs to trust a chain over the words of the last search, which describe
        // only the tool that was just called. The plain count lets a job's second run gain already.
        let usual = match router.tracker().top_k(called, 1).pop() {
            Some((name, share)) if share > MAJORITY.into() => candidates.find(|hit| hit.name() == name),
            _ => None,
        };
        let scored = [first, usual].into_iter().flatten().filter_map(score_by_history);
        Ok(scored.max_by(|a, b| a.score.total_cmp(&b.score)))
    }
}

/// `None` for a tool that never followed. Words alone make a tool likely too, but a search answers those.
fn score_by_history(hit: &Hit) -> Option<NextCall> {
    let follows = hit.follows().pop()?;
    // Additive smoothing: one unseen run went another way.
    let share = follows.count / (follows.total + 1.0);
    let score = if share >= MAJORITY {
        share.max(hit.score())
    } else {
        hit.score()
    };
    Some(NextCall {
        tool: hit.tool().clone(),
        score,
    })
}
