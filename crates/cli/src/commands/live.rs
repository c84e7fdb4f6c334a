//! `store live`: what agents were really shown, and what that cost.

use std::time::SystemTime;

use serde_json::{Value, json};
use toolcue::CoOccurrenceTracker;
use toolcue::internal::{Bill, Bills, LiveFigures};

use crate::output::{note, table};

/// As JSON, and as text.
pub(super) fn figures(store: &CoOccurrenceTracker, since: SystemTime) -> anyhow::Result<(Value, String)> {
    let (sums, bills) = (LiveFigures::of(store, since)?, Bills::of(store, since)?);
    if sums.tasks == 0 {
        note(
            "No conversation in this store was shown a list. An adapter with shadow=True records what it would show.",
        );
    } else if sums.model_calls == 0 {
        note(
            "Only adapters record their lists. Here each step with a miss counts as a search, and tokens are not known.",
        );
    }
    let ratio = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
    let fields = json!({
        "tasks": sums.tasks,
        "shadow_tasks": sums.shadow_tasks,
        "searches_per_task": ratio(sums.searches, sums.tasks),
        "tasks_without_search": ratio(sums.tasks_without_search, sums.tasks),
        "calls": sums.calls,
        "hit_rate": ratio(sums.listed_calls, sums.calls),
        "model_calls": sums.model_calls,
        "tools_shown": ratio(sums.tools, sums.model_calls),
        "tokens_shown": ratio(sums.tokens, sums.model_calls),
        "catalog_tokens": ratio(sums.catalog_tokens, sums.model_calls),
        "routed": bill_json(&bills.routed),
        "unrouted": bill_json(&bills.unrouted),
    });
    let number = |key: &str, decimals: usize| Some(format!("{:.decimals$}", fields[key].as_f64()?));
    let percent = |key: &str| Some(format!("{:.0}%", 100.0 * fields[key].as_f64()?));
    let rows = [
        ("tasks", number("tasks", 0)),
        (
            "in shadow mode",
            number("shadow_tasks", 0).filter(|_| sums.shadow_tasks > 0),
        ),
        ("searches a task", number("searches_per_task", 2)),
        ("tasks with no search", percent("tasks_without_search")),
        ("calls", number("calls", 0)),
        ("calls of a listed tool", percent("hit_rate")),
        ("model calls", number("model_calls", 0)),
        ("tools shown to each", number("tools_shown", 1)),
        ("tokens shown to each", number("tokens_shown", 0)),
        ("tokens of all tools", number("catalog_tokens", 0)),
    ];
    let rows = rows
        .into_iter()
        .filter_map(|(name, value)| Some(vec![name.to_owned(), value?]));
    let text = table(&["measure", ">value"], rows);
    Ok((
        fields,
        format!("{text}\n{}", bill_text(&bills)).trim_end().to_owned(),
    ))
}

fn bill_json(bill: &Bill) -> Value {
    if bill.model_calls == 0 {
        return Value::Null;
    }
    json!({
        "tasks": bill.tasks,
        "model_calls": bill.model_calls,
        "fresh_tokens": bill.fresh,
        "cached_tokens": bill.cached,
        "written_tokens": bill.written,
        "output_tokens": bill.output,
        "bill": bill.cost.round(),
        "bill_per_task": bill.cost_per_task().round(),
        "dollars": bill.known_dollars(),
        "estimated_bill_of_everything": bill.cost_of_everything.round(),
    })
}

fn bill_text(bills: &Bills) -> String {
    let columns = [bill_json(&bills.routed), bill_json(&bills.unrouted)];
    if columns.iter().all(Value::is_null) {
        return "No reply's usage is recorded, so the bill is not known. Fewer tokens save less than they seem to, since most are cached.".to_owned();
    }
    let rows = [
        ("tasks", "tasks", 0),
        ("fresh tokens", "fresh_tokens", 0),
        ("cached tokens", "cached_tokens", 0),
        ("written tokens", "written_tokens", 0),
        ("bill, in plain input tokens", "bill", 0),
        ("bill, in dollars", "dollars", 2),
        ("bill of a task", "bill_per_task", 0),
        (
            "bill of sending everything (estimate)",
            "estimated_bill_of_everything",
            0,
        ),
    ];
    let rows = rows.map(|(name, key, decimals)| {
        let cell = |column: &Value| {
            column[key]
                .as_f64()
                .map(|value| format!("{value:.decimals$}"))
                .unwrap_or_default()
        };
        vec![name.to_owned(), cell(&columns[0]), cell(&columns[1])]
    });
    table(
        &["input, as the replies gave it", ">routed", ">with every tool"],
        rows,
    ) + &savings(bills).join("\n")
}

/// What routing has saved, in a sentence for each way that it can be told.
fn savings(bills: &Bills) -> Vec<String> {
    let mut sentences = Vec::new();
    if let Some(share) = bills.estimated_share() {
        sentences.push(format!(
            "By the replies' own usage, the routed tasks' input cost an estimated {:.0}% of what sending every tool would have.",
            100.0 * share
        ));
    }
    if let Some(share) = bills.measured_share() {
        sentences.push(format!(
            "Measured: a routed task cost {:.0}% of one that got every tool, over {} and {} tasks.",
            100.0 * share,
            bills.routed.tasks,
            bills.unrouted.tasks
        ));
    }
    sentences
}
