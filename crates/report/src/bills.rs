//! The answer with which the page opens: what routing has saved, and what it would save.

use std::time::SystemTime;

use maud::{Markup, html};
use toolcue_cooccur::internal::{Bill, Bills, LiveFigures};
use toolcue_cooccur::{CoOccurrenceTracker, StoreError};

use crate::charts::bar;
use crate::tables::table;
use crate::text::{counted, number, percent};

/// Gives one row's cell for a bill.
type Cell<'a> = &'a dyn Fn(&Bill) -> String;

const ROUTING: &str = "With routing, the model gets only the tools that a task is likely to need, and searches \
    for any other. A search costs one more model call.";

/// What `toolcue eval` finds for whole tasks, in busy traffic.
#[derive(Debug, Clone)]
pub struct Replay {
    /// Whose provider's rules priced them.
    pub model: String,
    /// How many there are.
    pub tasks: u64,
    /// With an adapter's defaults.
    pub routed: ReplayedCosts,
    /// With no router.
    pub search_alone: ReplayedCosts,
    /// How many tasks repeat an earlier one, if any do, and the routed costs of the others.
    pub without_repeats: Option<(u64, ReplayedCosts)>,
    /// Whether the saving is larger than the assumptions' error.
    pub is_worthwhile: bool,
}

/// What one way of showing tools cost.
#[derive(Debug, Clone, Copy)]
pub struct ReplayedCosts {
    /// Over that of sending every tool.
    pub bill: f64,
    /// In a task, on average.
    pub searches: f64,
}

/// What `toolcue store live` gives.
pub(crate) struct Paid {
    bills: Bills,
    live: LiveFigures,
}

impl Paid {
    /// `None` if no reply's usage is recorded.
    pub(crate) fn of(tracker: &CoOccurrenceTracker) -> Result<Option<Self>, StoreError> {
        let bills = Bills::of(tracker, SystemTime::UNIX_EPOCH)?;
        if bills == Bills::default() {
            return Ok(None);
        }
        let live = LiveFigures::of(tracker, SystemTime::UNIX_EPOCH)?;
        Ok(Some(Self { bills, live }))
    }

    pub(crate) fn render(&self) -> Markup {
        let Self { bills, live } = self;
        let estimate = bills.estimated_share().map(|share| {
            let share = percent(share);
            format!("The routed tasks cost an estimated {share} of what sending every tool would have.")
        });
        html! {
            @if let Some(share) = bills.measured_share() {
                (lead(true, &format!("A routed task cost {} of one that got every tool.", percent(share))))
                p {
                    "That compares " (counted(bills.routed.tasks, "routed task")) " with "
                    (counted(bills.unrouted.tasks, "other")) ", so it means little until there are many of each. "
                    @if let Some(estimate) = &estimate { (estimate) }
                }
            } @else if let Some(estimate) = &estimate {
                (lead(false, estimate))
                p {
                    "Their own bill is real. To measure the other too, give toolcue's " code { "unrouted" }
                    " option a share of tasks that get every tool."
                }
            } @else {
                (lead(true, "Every task so far got every tool, so routing has saved nothing yet."))
            }
            p.note {
                (ROUTING)
                @if live.tasks > live.shadow_tasks {
                    " Over " (counted(live.tasks, "task")) ", that happened "
                    (format!("{:.2}", live.searches as f64 / live.tasks as f64)) " times a task."
                }
            }
            (self.table())
            p.note.more {
                "The tokens are those that the provider's replies gave, as in " code { "toolcue store live" }
                ". The bill counts only the input, and weighs each kind of token by its price."
            }
        }
    }

    fn table(&self) -> Markup {
        let columns = [
            ("Routed", self.bills.routed),
            ("With every tool", self.bills.unrouted),
        ];
        let (titles, bills): (Vec<_>, Vec<_>) = columns
            .into_iter()
            .filter(|(_, bill)| bill.model_calls > 0)
            .unzip();
        let whole = |value: f64| number(value.round() as u64);
        let rows: [(&str, Cell); _] = [
            ("Tasks", &|bill| number(bill.tasks)),
            ("Fresh tokens", &|bill| number(bill.fresh)),
            ("Tokens read from the cache", &|bill| number(bill.cached)),
            ("Tokens written to the cache", &|bill| number(bill.written)),
            ("Bill, in plain input tokens", &|bill| whole(bill.cost)),
            ("Bill, in dollars", &|bill| {
                (bill.known_dollars()).map_or("unknown".to_owned(), |dollars| format!("{dollars:.2}"))
            }),
            ("Bill of a task", &|bill| whole(bill.cost_per_task())),
            ("Bill of sending every tool (estimate)", &|bill| {
                whole(bill.cost_of_everything)
            }),
        ];
        let rows = html! {
            @for (name, figure) in rows { tr { td { (name) } @for bill in &bills { td.figure { (figure(bill)) } } } }
        };
        table("Input", &titles, rows)
    }
}

impl Replay {
    /// `scope` says how much of the history was replayed, if not all.
    pub(crate) fn render(&self, scope: &str) -> Markup {
        let verdict = if self.is_worthwhile {
            "Routing would pay"
        } else {
            "Routing would save little or nothing"
        };
        let share = percent(self.routed.bill);
        let every_tool = ReplayedCosts {
            bill: 1.0,
            searches: 0.0,
        };
        let ways = [
            ("Every tool, always", every_tool),
            (
                "Search alone: no tools but those it searches for",
                self.search_alone,
            ),
            ("Routing, with toolcue's defaults", self.routed),
        ];
        let most = ways.iter().map(|(_, costs)| costs.bill).fold(1.0, f64::max);
        let rows = html! {
            @for (name, costs) in ways {
                tr {
                    td { (name) }
                    td.figure { (bar(costs.bill / most)) span.share { (percent(costs.bill)) } }
                    td.figure { (format!("{:.2}", costs.searches)) }
                }
            }
        };
        html! {
            (lead(false, &format!("{verdict}: the input would cost about {share} of what sending every tool costs.")))
            p.note { (ROUTING) }
            (table("What the model gets", &["Input bill", "Searches a task"], rows))
            p.note.more {
                "No model was called. A script replayed " (counted(self.tasks, "recorded task"))
                ", each before it was learned, at the prices and cache rules of " (self.model)
                ". It assumes that tasks come often enough to share the cache, and that a search finds its tool. "
                @if let Some((repeats, costs)) = self.without_repeats {
                    "Without the " (number(repeats)) " that repeat an earlier task, routing costs "
                    (percent(costs.bill)) ", with " (format!("{:.2}", costs.searches)) " searches a task. "
                }
                code { "toolcue eval" } " gives these figures, and those for tasks that come seldom." (scope)
            }
        }
    }
}

fn lead(is_measured: bool, sentence: &str) -> Markup {
    html! {
        p.basis.estimate[!is_measured] { @if is_measured { "Measured" } @else { "Estimate" } }
        h2.lead { (sentence) }
    }
}
