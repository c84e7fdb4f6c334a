//! Was the tool called already, and is it one that gets called again?

use super::shared::FeatureContext;
use crate::model::layout::{Column, Describe, feature_group};
use crate::model::scale::{each, flag, saturated};
use crate::stats::context::ContextCall;
use crate::stats::counts::Condition;

feature_group! {
    /// All are zero for a tool that this session has not called.
    Repeats as "repeats" {
        /// Whether it was the last call.
        last,
        /// How often this turn called it.
        in_turn,
        /// How often this session's earlier turns called it.
        before_turn,
        /// 1 / n, where its latest call was n calls ago.
        recency,
        /// For the last tool, how many times in a row it has been repeated.
        run,
        /// How often it followed itself in history.
        repeated_before,
        /// How often it came again within a few calls.
        recurs,
        /// Whether it followed the last tool earlier in this session, as in a loop.
        echo,
        /// For this turn's tools, how often these agents repeat any tool within a turn.
        habit,
        /// Whether it failed in this turn's last step.
        failed,
        /// Whether it failed in the last step before this turn, if this turn has made no call.
        failed_before_turn,
    }
}

impl Repeats {
    pub(super) fn measure(shared: &FeatureContext) -> Self {
        /// A run of this many repeats is halfway up the scale.
        const HALF_RUN: f32 = 2.0;

        let (context, stats) = (shared.context, shared.stats);
        let mut features = Self {
            last: shared.zeros(),
            in_turn: times_called(shared, context.in_turn()),
            before_turn: times_called(shared, context.before_turn()),
            recency: shared.zeros(),
            run: shared.zeros(),
            repeated_before: shared.zeros(),
            recurs: shared.zeros(),
            echo: shared.zeros(),
            habit: shared.zeros(),
            failed: shared.zeros(),
            failed_before_turn: shared.zeros(),
        };
        let has_calls = shared
            .inputs
            .step
            .transcript
            .turns
            .last()
            .is_some_and(|turn| !turn.calls.is_empty());
        for slot in context
            .just_failed
            .iter()
            .filter_map(|&tool| shared.slot_of(tool))
        {
            features.failed[slot] = flag(has_calls);
            features.failed_before_turn[slot] = flag(!has_calls);
        }
        let last_tool = context.last_tool();
        for (at, call) in context.calls.iter().enumerate() {
            let Some(slot) = shared.slot_of_call(call) else {
                continue;
            };
            let ago = context.calls.len() - at;
            features.last[slot] = flag(ago == 1);
            features.recency[slot] = 1.0 / ago as f32;
            if at > 0 && context.calls[at - 1].tool == last_tool {
                features.echo[slot] = 1.0;
            }
            if ago == 1 {
                let run = context
                    .calls
                    .iter()
                    .rev()
                    .take_while(|call| call.tool == last_tool)
                    .count();
                features.run[slot] = saturated((run - 1) as f32, HALF_RUN);
            }
        }
        for slot in (0..shared.tools().len()).filter(|&slot| features.recency[slot] > 0.0) {
            let Some(name) = shared.name(slot) else { continue };
            let followers = stats.total(Condition::After(name));
            let calls = stats.count(Condition::Call, name);
            features.repeated_before[slot] = root_share(stats.count(Condition::After(name), name), followers);
            features.recurs[slot] = root_share(stats.count(Condition::Later(name), name), calls);
        }
        let habit = repeat_rate(shared).sqrt();
        for slot in shared.slots_of(context.in_turn()) {
            features.habit[slot] = habit;
        }
        features
    }
}

impl Describe for Repeats<f32> {
    fn describe(&self) -> Option<String> {
        let reason = if self.failed.max(self.failed_before_turn) > 0.0 {
            "has just failed, and may be tried again"
        } else if self.last > 0.0 {
            "was the last call"
        } else if self.in_turn > 0.0 {
            "was called in this turn"
        } else if self.before_turn > 0.0 {
            "was called earlier in the session"
        } else {
            return None;
        };
        Some(reason.to_owned())
    }
}

fn times_called(shared: &FeatureContext, calls: &[ContextCall]) -> Column {
    /// This many calls are halfway up the scale. It is below 1, since the first call matters most.
    const HALF_TIMES: f32 = 0.5;

    let mut times = shared.zeros();
    for slot in shared.slots_of(calls) {
        times[slot] += 1.0;
    }
    each(&times, |times| saturated(times, HALF_TIMES))
}

fn root_share(count: u32, total: u32) -> f32 {
    (count as f32 / (total + 1) as f32).sqrt()
}

/// The share of past calls that repeated a tool of their turn, starting from one in ten.
fn repeat_rate(shared: &FeatureContext) -> f32 {
    const PRIOR_CALLS: u32 = 10;
    const PRIOR_FIRST_USES: u32 = 9;

    let first_uses = shared.stats.total(Condition::Turn) + PRIOR_FIRST_USES;
    1.0 - first_uses as f32 / (shared.stats.total(Condition::Call) + PRIOR_CALLS) as f32
}
