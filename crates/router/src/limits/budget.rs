//! A token budget that fits the task.

use std::fmt;

use serde::{Deserialize, Serialize};
use toolcue_bm25::internal::Query;
use toolcue_cooccur::Transcript;

use crate::Error;

const MAX_COMPLEXITY: u8 = 10;
/// Ranking looks up no more like requests than this, so a higher `rare_below` could never be reached.
const MAX_RARE_BELOW: usize = 30;
/// A request gains a point of complexity for this many distinct words.
const WORDS_PER_POINT: usize = 12;

/// Works out each step's token budget: a base by the task's complexity, then raises that compound.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TaskBudget {
    /// From 1 to 10. Estimated from the request's length and parts if not given.
    pub complexity: Option<u8>,
    /// Tokens for complexity 1 to 3, 4 to 6, and 7 to 10. By default 2,000, 4,000 and 6,000.
    pub base: [usize; 3],
    /// The raise for a request unlike any in history, in percent. By default 30.
    pub new_percent: u32,
    /// The raise when only a few past requests are like it. By default 15.
    pub rare_percent: u32,
    /// Fewer like requests than this are a few. By default 3, and at most 30.
    pub rare_below: usize,
    /// How alike, from 0 to 1, two requests must be to count as like. By default 0.5.
    pub likeness: f64,
    /// The raise after a failed call. By default 20.
    pub retry_percent: u32,
    /// The raise after the first turn. By default 15.
    pub later_turn_percent: u32,
    /// The raise when the session has calls. By default 10.
    pub has_calls_percent: u32,
    /// What a relevance floor is multiplied by for a new task, and again for a retried one. By default 0.5.
    pub floor_easing: f64,
}

impl Default for TaskBudget {
    fn default() -> Self {
        Self {
            complexity: None,
            base: [2_000, 4_000, 6_000],
            new_percent: 30,
            rare_percent: 15,
            rare_below: 3,
            likeness: 0.5,
            retry_percent: 20,
            later_turn_percent: 15,
            has_calls_percent: 10,
            floor_easing: 0.5,
        }
    }
}

/// One step's budget, and how it came about.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct StepBudget {
    pub(crate) tokens: usize,
    pub(crate) floor_factor: f64,
    pub(crate) breakdown: Option<BudgetBreakdown>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct BudgetBreakdown {
    complexity: u8,
    base: usize,
    raises: Vec<Raise>,
}

#[derive(Debug, Clone, PartialEq)]
struct Raise {
    percent: u32,
    reason: &'static str,
}

impl TaskBudget {
    /// The default figures, for a task of this complexity, from 1 to 10.
    pub fn for_complexity(complexity: u8) -> Self {
        Self {
            complexity: Some(complexity),
            ..Self::default()
        }
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let out_of_range = |key, range: String| Err(Error::setting(key, format!("must be from {range}")));
        if self
            .complexity
            .is_some_and(|given| !(1..=MAX_COMPLEXITY).contains(&given))
        {
            return out_of_range("complexity", format!("1 to {MAX_COMPLEXITY}"));
        }
        if self.rare_below > MAX_RARE_BELOW {
            return out_of_range("rare_below", format!("0 to {MAX_RARE_BELOW}"));
        }
        for (key, share) in [("likeness", self.likeness), ("floor_easing", self.floor_easing)] {
            if !(0.0..=1.0).contains(&share) {
                return out_of_range(key, "0 to 1".to_owned());
            }
        }
        Ok(())
    }

    /// `likenesses` are those of the nearest past requests.
    pub(crate) fn step_budget(
        &self,
        transcript: &Transcript,
        query: &Query,
        likenesses: &[f32],
    ) -> StepBudget {
        let complexity = self.complexity.unwrap_or_else(|| estimate_complexity(query));
        let base = match complexity {
            ..=3 => self.base[0],
            4..=6 => self.base[1],
            _ => self.base[2],
        };
        let like_requests = likenesses
            .iter()
            .filter(|&&likeness| f64::from(likeness) >= self.likeness)
            .count();
        let last_step = transcript
            .turns
            .iter()
            .rev()
            .find_map(|turn| turn.steps().next_back());

        let mut raises = Vec::new();
        let mut floor_factor = 1.0;
        if like_requests == 0 {
            raises.push(Raise {
                percent: self.new_percent,
                reason: "a new kind of request",
            });
            floor_factor *= self.floor_easing;
        } else if like_requests < self.rare_below {
            raises.push(Raise {
                percent: self.rare_percent,
                reason: "a rare kind of request",
            });
        }
        if last_step.is_some_and(|step| step.iter().any(|call| !call.succeeded())) {
            raises.push(Raise {
                percent: self.retry_percent,
                reason: "after a failed call",
            });
            floor_factor *= self.floor_easing;
        }
        if transcript.turns.len() > 1 {
            raises.push(Raise {
                percent: self.later_turn_percent,
                reason: "after the first turn",
            });
        }
        if last_step.is_some() {
            raises.push(Raise {
                percent: self.has_calls_percent,
                reason: "the session has calls",
            });
        }
        let tokens = raises
            .iter()
            .fold(base as f64, |tokens, raise| tokens * raise.factor());
        let breakdown = Some(BudgetBreakdown {
            complexity,
            base,
            raises,
        });
        StepBudget {
            tokens: tokens.round() as usize,
            floor_factor,
            breakdown,
        }
    }
}

impl Raise {
    fn factor(&self) -> f64 {
        1.0 + f64::from(self.percent) / 100.0
    }
}

/// A point for each sentence, for each "then" or "also", and for length.
fn estimate_complexity(query: &Query) -> u8 {
    let sentence_bits = query.words.iter().fold(0, |all, word| all | word.sentences);
    let sentences = sentence_bits.count_ones().max(1) as usize;
    let conjunctions = query
        .text
        .split_whitespace()
        .filter(|word| ["then", "also"].contains(word))
        .count();
    let points = sentences + conjunctions + query.words.len() / WORDS_PER_POINT;
    points.min(MAX_COMPLEXITY.into()) as u8
}

impl fmt::Display for BudgetBreakdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (complexity {})", self.base, self.complexity)?;
        for raise in &self.raises {
            write!(f, " x {:.2} ({})", raise.factor(), raise.reason)?;
        }
        Ok(())
    }
}
