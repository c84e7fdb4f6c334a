//! What the model calls really cost, by the usage that their replies gave.

use std::time::SystemTime;

use hashbrown::HashMap;

use crate::error::StoreError;
use crate::log::record::{BilledCall, Record, UsageRecord};
use crate::model::time::micros;
use crate::tracker::CoOccurrenceTracker;
use crate::tracker::recorder::Recorder;

const MILLION: f64 = 1e6;

/// Notes a model call of the recorder's session. `task` is the key of the conversation's first session.
pub fn record_usage(recorder: &Recorder, task: u64, call: BilledCall) -> Result<(), StoreError> {
    let (at, session, task) = (micros(recorder.tracker.now()), recorder.key, task.to_be_bytes());
    recorder.tracker.append(|id| {
        Record::Usage(UsageRecord {
            id,
            at,
            session,
            task,
            call,
        })
    })
}

/// The input's cost in the conversations that were routed, and in those that got every tool.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Bills {
    pub routed: Bill,
    pub unrouted: Bill,
}

/// Sums over some model calls. Costs are in plain input tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Bill {
    pub tasks: u64,
    pub model_calls: u64,
    pub fresh: u64,
    pub cached: u64,
    pub written: u64,
    pub output: u64,
    pub cost: f64,
    /// An estimate of that cost if every tool had been sent.
    pub cost_of_everything: f64,
    /// The cost in dollars of the model calls whose price is known, and how many those are.
    pub dollars: f64,
    pub priced_calls: u64,
}

impl Bills {
    /// Reads the whole log, and counts the model calls from `since` on.
    pub fn of(tracker: &CoOccurrenceTracker, since: SystemTime) -> Result<Self, StoreError> {
        let (mut bills, since) = (Self::default(), micros(since));
        // For each task, its last prompt's tokens without the tools, and whether the task has been counted.
        let mut tasks = HashMap::new();
        if let Some(view) = tracker.shared.log.view()? {
            view.for_each(view.all(), |_, record| {
                let Record::Usage(UsageRecord { at, task, call, .. }) = record else {
                    return;
                };
                let before = tasks.insert(task, (call.without_tools(), at >= since));
                if at >= since {
                    let bill = if call.unrouted {
                        &mut bills.unrouted
                    } else {
                        &mut bills.routed
                    };
                    bill.tasks += u64::from(before.is_none_or(|(_, is_counted)| !is_counted));
                    bill.add(call, before.map(|(tokens, _)| tokens));
                }
            })?;
        }
        Ok(bills)
    }

    /// What the routed tasks cost, over the estimate of what they would have with every tool.
    pub fn estimated_share(&self) -> Option<f64> {
        (self.routed.cost_of_everything > 0.0).then(|| self.routed.cost / self.routed.cost_of_everything)
    }

    /// What a routed task cost, over what one that got every tool did.
    pub fn measured_share(&self) -> Option<f64> {
        (self.routed.tasks > 0 && self.unrouted.cost > 0.0)
            .then(|| self.routed.cost_per_task() / self.unrouted.cost_per_task())
    }
}

impl Bill {
    pub fn cost_per_task(&self) -> f64 {
        self.cost / self.tasks.max(1) as f64
    }

    /// `None` unless the price of every model call is known.
    pub fn known_dollars(&self) -> Option<f64> {
        (self.priced_calls == self.model_calls).then_some(self.dollars)
    }

    fn add(&mut self, call: BilledCall, before: Option<f64>) {
        self.model_calls += 1;
        let sums = [
            &mut self.fresh,
            &mut self.cached,
            &mut self.written,
            &mut self.output,
        ];
        for (sum, tokens) in sums
            .into_iter()
            .zip([call.fresh, call.cached, call.written, call.output])
        {
            *sum = sum.saturating_add(tokens);
        }
        let (read, write) = call.prices();
        let cost = call.fresh as f64 + read * call.cached as f64 + write * call.written as f64;
        self.cost += cost;
        self.cost_of_everything += if call.unrouted {
            cost
        } else {
            call.cost_of_everything(before)
        };
        self.dollars += cost * call.dollar_price as f64 / (MILLION * MILLION);
        self.priced_calls += u64::from(call.dollar_price > 0);
    }
}

impl BilledCall {
    fn prices(self) -> (f64, f64) {
        (
            self.cached_price as f64 / MILLION,
            self.written_price as f64 / MILLION,
        )
    }

    fn without_tools(self) -> f64 {
        (self.fresh as f64 + self.cached as f64 + self.written as f64 - self.tool_tokens as f64).max(0.0)
    }

    /// Every tool would have been cached wherever this call found the cache warm, and where it lost the cache only by
    /// changing its tools. `before` is the size of the conversation's last prompt without its tools.
    fn cost_of_everything(self, before: Option<f64>) -> f64 {
        let ((read, write), catalog, own) = (self.prices(), self.catalog_tokens as f64, self.without_tools());
        let cached = match before {
            None if self.cached > 0 => catalog + self.cached.saturating_sub(self.tool_tokens) as f64,
            Some(before) if self.cached > 0 || self.changed_tools => catalog + before.min(own),
            _ => 0.0,
        };
        let fresh = (catalog + own - cached) * if self.written > 0 { write } else { 1.0 };
        // Without the search, there would have been one model call fewer to read the prompt.
        fresh + if self.follows_search { 0.0 } else { read * cached }
    }
}
