//! The tables of chains, loops, failures and unused tools.

use maud::{Markup, html};
use toolcue_catalog::internal::printable;
use toolcue_traces::{Chain, Failure, Loop};

use crate::TOP;
use crate::charts::bar;
use crate::coverage::Coverage;
use crate::text::{counted, number, percent, shortened};
use crate::workflows::workflows;

pub(crate) fn tool(name: &str) -> Markup {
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

pub(crate) fn table(first: &str, figures: &[&str], rows: Markup) -> Markup {
    html! {
        div.wide { table.stacked[figures.len() > 2] {
            thead { tr { th { (first) } @for title in figures { th.figure { (title) } } } }
            tbody { (rows) }
        } }
    }
}

/// Says so if a list of `rows` was cut short.
fn more_by_command(rows: usize) -> Markup {
    html! { @if rows > TOP { p.note.more { "These are the first " (TOP) ". " code { "toolcue chains" } " lists more with --top." } } }
}

/// Every row, with a button that shows those after the first `shown`.
fn folded_table(first: &str, figures: &[&str], rows: &[Markup], shown: usize) -> Markup {
    let body = html! { @for (at, cells) in rows.iter().enumerate() { tr hidden[at >= shown] { (cells) } } };
    html! {
        div.folded {
            (table(first, figures, body))
            @if rows.len() > shown { button.unfold { "Show all " (number(rows.len() as u64)) } }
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
        p.note { "Tools of the catalog that the history never calls, by the tokens that their definitions take in a prompt." }
        div.pair {
            @if !servers.is_empty() { (folded_table("Server or prefix", &["Never called", "Their tokens"], &servers, TOP)) }
            (folded_table("Tool", &["Tokens"], &tools, TOP))
        }
    }
}

pub(crate) fn chains(chains: &[Chain]) -> Markup {
    let workflows = workflows(chains);
    let rows = html! {
        @for workflow in workflows.iter().take(TOP) {
            @let chain = workflow.chain;
            tr {
                td {
                    (sequence(&chain.tools, &chain.steps))
                    @if workflow.variants > 0 { " " span.variants { "and " (counted(workflow.variants, "variant")) } }
                }
                td.figure { (number(chain.sessions)) }
                td.figure { (bar(chain.determinism)) span.share { (percent(chain.determinism)) } }
                td.figure { (percent(chain.success_rate)) }
                td.figure { b { (number(chain.round_trips_saved)) } }
            }
        }
    };
    html! {
        p.note {
            "Sequences of steps that recur, and could become one tool or script. A + joins calls of one step. "
            "A variant is a lesser chain of mostly the same tools, and is not in the row's figures. "
            b { "Determinism" } " is how often the first step led to the whole, and " b { "success" }
            " how often no call failed. The last column is what one call in place of the chain would have saved."
        }
        (table("Chain", &["Sessions", "Determinism", "Success", "Model calls saved"], rows))
        (more_by_command(workflows.len()))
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
        p.note { "Steps that an agent repeated back to back. Each repeat is a lap." }
        (table("One lap", &["Sessions", "Laps in all", "Most in a row"], rows))
        (more_by_command(loops.len()))
    }
}

pub(crate) fn failures(failures: &[Failure]) -> Markup {
    let never_worked = |failure: &Failure| failure.failures == failure.calls;
    // A tool that never works is soon given up, so its failures are few. It must not be folded away.
    let (shown, folded): (Vec<_>, Vec<_>) = (0..)
        .zip(failures)
        .partition(|&(at, failure)| at < TOP || never_worked(failure));
    let row = |&(_, failure): &(usize, &Failure)| {
        html! {
            td {
                (tool(&failure.tool))
                @if never_worked(failure) { " " span.warning { "never worked" } }
                @if let Some((next, count)) = failure.next.first() {
                    span.joint { " then " } (tool(next)) span.joint { " ×" (number(*count)) }
                }
            }
            td.figure { (number(failure.failures)) " of " (number(failure.calls)) }
            td.figure { (percent(failure.failures as f64 / failure.calls as f64)) }
            td.figure {
                @if failure.retried == 0 { "no retry" }
                @else { (number(failure.recovered)) " of " (number(failure.retried)) }
            }
            td.figure { (number(failure.stopped)) }
        }
    };
    let rows = Vec::from_iter(shown.iter().chain(&folded).map(row));
    let figures = [
        "Failed",
        "Failure rate",
        "Retries that worked",
        "Ended the session",
    ];
    html! {
        p.note {
            "The tools that failed most, and all that never worked. Beside each is the other tool that was most "
            "often called next. A retry is a call of the same tool in the next step."
        }
        (folded_table("Tool", &figures, &rows, shown.len()))
    }
}
