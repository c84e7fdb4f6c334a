//! The page as a whole.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use toolcue_traces::Patterns;
use toolcue_traces::internal::format_time;

use crate::text::{number, percent};
use crate::usage::Usage;
use crate::{Report, charts, graph, tables};

/// The browser enforces that the page loads nothing.
const POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub(crate) fn page(report: &Report, usage: &Usage, patterns: &Patterns) -> Markup {
    let title = report
        .title
        .as_deref()
        .unwrap_or("How your agents use their tools");
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header { p.brand { "toolcue report" (period(usage)) } h1 { (title) } }
                @if usage.tools.is_empty() {
                    section { p.note { "No calls yet. Add some with " code { "toolcue learn" } "." } }
                } @else {
                    (sections(report, usage, patterns))
                    script { (PreEscaped(include_str!("page.js"))) }
                }
            }
        }
    }
}

fn period(usage: &Usage) -> String {
    let day = |time| format_time(time).split('T').next().unwrap_or_default().to_owned();
    match usage.period.map(|(first, last)| (day(first), day(last))) {
        Some((first, last)) if first != last => format!(" · {first} to {last}"),
        Some((only, _)) => format!(" · {only}"),
        None => String::new(),
    }
}

fn sections(report: &Report, usage: &Usage, patterns: &Patterns) -> Markup {
    let failures: u64 = usage.tools.iter().map(|tool| tool.failures).sum();
    let totals = [
        ("Sessions", number(patterns.sessions)),
        ("Calls", number(patterns.calls)),
        ("Tools called", number(usage.tools.len() as u64)),
        (
            "Calls that failed",
            percent(failures as f64 / patterns.calls.max(1) as f64),
        ),
    ];
    let Patterns {
        chains,
        loops,
        failures,
        ..
    } = patterns;
    let chains = (!chains.is_empty()).then(|| tables::chains(chains));
    let loops = (!loops.is_empty()).then(|| tables::loops(loops));
    let failures = (!failures.is_empty()).then(|| tables::failures(failures));
    let costs = (!report.costs.is_empty()).then(|| charts::cost_against_use(&report.costs));
    let has_curve = report.curves.iter().any(|curve| !curve.points.is_empty());
    let learning = has_curve.then(|| charts::learning(&report.curves, &report.curve_caption));
    let hits = (usage.shortlisted > 0).then(|| charts::hit_rates(usage));
    let no_hits =
        "No shortlist was recorded with these calls. Sessions that toolcue routes live record theirs.";
    html! {
        dl.totals { @for (name, value) in &totals { div { dt { (name) } dd { (value) } } } }
        (graph::section(usage))
        (card("chains", "Top chains", chains, "No sequence has occurred twice yet."))
        div.pair {
            (card("costs", "Token cost against use", costs, "This needs the catalog: add --tools FILE."))
            (card("learning", "Learning curve", learning, "There are too few sessions to draw it."))
        }
        (card("hits", "Live hit rate", hits, no_hits))
        div.pair {
            (card("loops", "Loops", loops, "No loop has occurred twice."))
            (card("failures", "After a failure", failures, "No call has failed."))
        }
    }
}

fn card(id: &str, title: &str, content: Option<Markup>, why_empty: &str) -> Markup {
    html! { section id=(id) { h2 { (title) } (content.unwrap_or_else(|| html! { p.note { (why_empty) } })) } }
}
