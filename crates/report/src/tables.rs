//! The tables of chains, loops, failures and unused tools.

use maud::{Markup, html};
use toolcue_catalog::internal::printable;
use toolcue_traces::{Chain, Failure, Loop};

use crate::TOP;
use crate::charts::bar;
use crate::coverage::Coverage;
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
        div.wide { table.stacked[figures.len() > 2] {
            thead { tr { th { (first) } @for title in figures { th.figure { (title) } } } }
            tbody { (rows) }
        } }
    }
}

/// Says so if a list of `rows` was cut short.
fn more_by_command(rows: usize) -> Markup {
    html! { @if rows > TOP { p.note.more { "These are the first " (TOP) ". " code { "toolcue chains" } " lists more." } } }
}

/// Every row, with a button that shows those after the first few.
fn folded_table(first: &str, figures: &[&str], rows: &[Markup]) -> Markup {
    let body = html! { @for (at, cells) in rows.iter().enumerate() { tr hidden[at >= TOP] { (cells) } } };
    html! {
        div.folded {
            (table(first, figures, body))
            @if rows.len() > TOP { button.unfold { "Show all " (number(rows.len() as u64)) } }
        }
    }
}

pub(crate) fn unused(coverage: &Coverage) -> Markup {
    let servers: Vec<_> = coverage
        .servers
        .iter()
        .map(|server| {
            html! {
                td.name { (printable(server.name)) }
                td.figure {
                    @if server.unused_tools == server.tools { b { "all " (number(server.tools)) } }
                    @else { (number(server.unused_tools)) " of " (number(server.tools)) }
                }
                td.figure { (number(server.unused_tokens)) }
            }
        })
        .collect();
    let tools: Vec<_> = coverage
        .unused_tools
        .iter()
        .map(|cost| {
            html! {
                td { (tool(&cost.tool)) }
                td.figure { (number(cost.tokens as u64)) }
            }
        })
        .collect();
    html! {
        p.note { "Tools of the catalog that the history never calls, by the tokens that they take at every step." }
        div.pair {
            @if !servers.is_empty() { (folded_table("Server or prefix", &["Never called", "Their tokens"], &servers)) }
            (folded_table("Tool", &["Tokens"], &tools))
        }
    }
}

pub(crate) fn chains(chains: &[Chain]) -> Markup {
    let rows = html! {
        @for chain in chains.iter().take(TOP) {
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
        (more_by_command(chains.len()))
    }
}

pub(crate) fn loops(loops: &[Loop]) -> Markup {
    let rows = html! {
        @for found in loops.iter().take(TOP) {
            tr {
                td { (sequence(&found.tools, &found.steps)) }
                @for figure in [found.sessions, found.laps, found.longest] { td.figure { (number(figure)) } }
            }
        }
    };
    html! {
        (table("One lap", &["Sessions", "Laps", "Longest"], rows))
        (more_by_command(loops.len()))
    }
}

pub(crate) fn failures(failures: &[Failure]) -> Markup {
    let rows = html! {
        @for failure in failures.iter().take(TOP) {
            tr {
                td {
                    (tool(&failure.tool))
                    @if let Some((next, count)) = failure.next.first() {
                        span.joint { " then " } (tool(next)) span.joint { " ×" (number(*count)) }
                    }
                }
                td.figure { (number(failure.failures)) " of " (number(failure.calls)) }
                td.figure { (percent(failure.failures as f64 / failure.calls as f64)) }
                td.figure {
                    @if failure.retried == 0 { "none" }
                    @else { (number(failure.recovered)) " of " (number(failure.retried)) }
                }
                td.figure { (number(failure.stopped)) }
            }
        }
    };
    html! {
        (table("Tool", &["Failed", "Failure rate", "Retries that worked", "Session stopped"], rows))
        (more_by_command(failures.len()))
    }
}
