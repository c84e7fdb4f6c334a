//! The tables of chains, loops and failures.

use maud::{Markup, html};
use toolcue_catalog::internal::printable;
use toolcue_traces::{Chain, Failure, Loop};

use crate::charts::bar;
use crate::text::{number, percent, shortened};

fn tool(name: &str) -> Markup {
    html! { button.tool data-name=(printable(name)) title=(printable(name)) { (shortened(name, 44)) } }
}

fn sequence(tools: &[String], steps: &[usize]) -> Markup {
    html! {
        @for (at, name) in tools.iter().enumerate() {
            @if at > 0 { span.joint { @if steps[at] == steps[at - 1] { " + " } @else { " → " } } }
            (tool(name))
        }
    }
}

fn table(first: &str, figures: &[&str], rows: Markup) -> Markup {
    html! {
        div.wide { table {
            thead { tr { th { (first) } @for title in figures { th.figure { (title) } } } }
            tbody { (rows) }
        } }
    }
}

pub(crate) fn chains(chains: &[Chain]) -> Markup {
    let rows = html! {
        @for chain in chains {
            tr {
                td { (sequence(&chain.tools, &chain.steps)) }
                td.figure { (number(chain.sessions)) }
                td.figure { (bar(chain.determinism)) span.share { (percent(chain.determinism)) } }
                td.figure { (percent(chain.success_rate)) }
                td.figure { b { (number(chain.round_trips_saved)) } }
            }
        }
    };
    html! {
        p.note {
            "Sequences that could become one fixed flow. "
            "Determinism is how often the first step led to the whole."
        }
        (table("Chain", &["Sessions", "Determinism", "Success", "Round trips saved"], rows))
    }
}

pub(crate) fn loops(loops: &[Loop]) -> Markup {
    let rows = html! {
        @for found in loops {
            tr {
                td { (sequence(&found.tools, &found.steps)) }
                @for figure in [found.sessions, found.laps, found.longest] { td.figure { (number(figure)) } }
            }
        }
    };
    table("One lap", &["Sessions", "Laps", "Longest"], rows)
}

pub(crate) fn failures(failures: &[Failure]) -> Markup {
    let rows = html! {
        @for failure in failures {
            tr {
                td {
                    (tool(&failure.tool))
                    @if let Some((next, count)) = failure.next.first() {
                        span.joint { " then " } (tool(next)) span.joint { " ×" (number(*count)) }
                    }
                }
                td.figure { (number(failure.failures)) " of " (number(failure.calls)) }
                @for figure in [failure.retried, failure.stopped] { td.figure { (number(figure)) } }
            }
        }
    };
    table("Tool", &["Failed", "Retried", "Stopped"], rows)
}
