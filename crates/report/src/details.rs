//! The data in which the page's script looks a tool up.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use maud::{Markup, PreEscaped};
use serde_json::{Value, json};
use toolcue_catalog::internal::printable;

use crate::coverage::Coverage;
use crate::follows::{Follows, Pair};
use crate::usage::Usage;

/// How many neighbours on each side of a tool are kept, which bounds the size of the page.
const NEIGHBOURS: usize = 50;

/// The called tools, then the catalog's others, then the host's built-in ones. A neighbour is a place in that list.
pub(crate) fn data(
    usage: &Usage,
    follows: &Follows,
    coverage: &Coverage,
    built_ins: &BTreeSet<String>,
) -> Markup {
    let called = usage.tools.iter().map(|tool| tool.name.as_str());
    let first_built_in = usage.tools.len() + coverage.unused_tools.len();
    let places: HashMap<&str, usize> = (called.zip(0..))
        .chain(built_ins.iter().map(String::as_str).zip(first_built_in..))
        .collect();
    let mut neighbours = HashMap::<&str, [Vec<(&str, &Pair)>; 2]>::new();
    for pair in &follows.pairs {
        neighbours.entry(&pair.after).or_default()[0].push((&pair.before, pair));
        neighbours.entry(&pair.before).or_default()[1].push((&pair.after, pair));
    }
    let worked = |mut pairs: Vec<(&str, &Pair)>| {
        // The order, and the share that follows, are those of `toolcue next`.
        pairs.sort_by_key(|&(name, pair)| (Reverse(pair.count), name));
        let total: u64 = pairs.iter().map(|(_, pair)| pair.count).sum();
        side(pairs.iter().filter_map(|(name, pair)| {
            let share = format!("{:.3}", pair.count as f64 / total as f64);
            Some(json!([places.get(name)?, pair.count, share, pair.sessions]))
        }))
    };
    let failed = |tools: &Vec<(String, u64)>| {
        let row = |(name, count): &(String, u64)| Some(json!([places.get(name.as_str())?, count]));
        side(tools.iter().filter_map(row))
    };

    let mut tools = Vec::new();
    for (tool, cost) in usage.tools.iter().zip(&coverage.called) {
        let around_failures = follows.around_failures.get(&tool.name);
        tools.push(json!({
            "name": printable(&tool.name), "tokens": cost.map(|cost| cost.tokens),
            "sessions": tool.sessions, "calls": tool.calls, "failures": tool.failures, "requests": tool.requests,
            "worked": neighbours.remove(tool.name.as_str()).unwrap_or_default().map(worked),
            "failed": around_failures.unwrap_or(&Default::default()).each_ref().map(failed),
        }));
    }
    let unused = coverage.unused_tools.iter();
    tools
        .extend(unused.map(|cost| json!({"name": printable(&cost.tool), "tokens": cost.tokens, "calls": 0})));
    let built_in = |name: &String| json!({"name": printable(name), "isBuiltIn": true});
    tools.extend(built_ins.iter().map(built_in));
    // Inside a script element, only `<` can end it or start a comment.
    PreEscaped(Value::from(tools).to_string().replace('<', "\\u003c"))
}

fn side(mut rows: impl Iterator<Item = Value>) -> Value {
    let kept = Vec::from_iter(rows.by_ref().take(NEIGHBOURS));
    json!({"tools": kept.len() + rows.count(), "rows": kept})
}
