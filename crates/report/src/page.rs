//! The page as a whole.

use std::collections::BTreeSet;
use std::path::Path;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use toolcue_catalog::internal::{printable, shell_word};
use toolcue_traces::Patterns;
use toolcue_traces::internal::format_time;

use crate::bills::Paid;
use crate::coverage::Coverage;
use crate::follows::Follows;
use crate::text::{number, percent};
use crate::usage::Usage;
use crate::{Report, TOP, charts, details, graph, tables};

/// The browser enforces that the page loads nothing.
const POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

const NEEDS_CATALOG: &str = "This needs the catalog: add --tools FILE.";
const MISMATCH: &str = "The catalog does not match the history: it has none of the tools that were called.";

/// All that the page is made from.
pub(crate) struct Page<'a> {
    pub(crate) report: &'a Report,
    pub(crate) usage: Usage,
    pub(crate) coverage: Coverage<'a>,
    pub(crate) patterns: Patterns,
    pub(crate) follows: Follows,
    pub(crate) paid: Option<Paid>,
    pub(crate) store: Option<&'a Path>,
    /// A host's own tools. Of the other fields, only `follows` has them.
    pub(crate) built_ins: BTreeSet<String>,
}

impl Page<'_> {
    pub(crate) fn render(&self) -> Markup {
        let title = self
            .report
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
                    @if !self.usage.tools.is_empty() { (self.finder()) }
                    header { p.brand { "toolcue report" (period(&self.usage)) } h1 { (title) } }
                    @if let Some(paid) = &self.paid { section.answer #paid { (paid.render()) } }
                    @if self.usage.tools.is_empty() {
                        (self.first_steps())
                    } @else {
                        (self.summary())
                        (self.totals())
                        (self.cards())
                        script #tools type="application/json" {
                            (details::data(&self.usage, &self.follows, &self.coverage, &self.built_ins))
                        }
                        script { (PreEscaped(include_str!("page.js"))) }
                    }
                }
            }
        }
    }

    /// The search and the chosen tool's panel. Both stay in view, so that neither moves the page.
    fn finder(&self) -> Markup {
        let tools = number((self.usage.tools.len() + self.coverage.unused_tools.len()) as u64);
        html! {
            search #finder {
                input #search type="search" placeholder={ "Search tools (" (tools) "). Press / from anywhere" }
                    aria-label="Search tools" aria-keyshortcuts="/" autocomplete="off";
                div #matches aria-live="polite" {}
            }
            aside #neighbours aria-label="The chosen tool" hidden {}
        }
    }

    fn first_steps(&self) -> Markup {
        let store = self.store.map_or(".toolcue".into(), Path::to_string_lossy);
        html! {
            section {
                (self.built_ins())
                p { "No calls yet. This command adds those of your Claude Code sessions:" }
                pre { code { "toolcue learn --store=" (shell_word(&store)) " ~/.claude/projects" } }
                p.note { "For another agent, give the file or the folder of its logs. Then make this report again." }
            }
        }
    }

    /// What routing would save, and what the figures leave out.
    fn summary(&self) -> Markup {
        let (report, coverage) = (self.report, &self.coverage);
        html! {
            section.answer #summary {
                @if coverage.is_mismatch {
                    h2.lead { (MISMATCH) }
                    p.note { "The most called is " code { (printable(&self.usage.tools[0].name)) } ". Check --tools and --store." }
                } @else if report.costs.is_empty() {
                    p.note { "What routing would save needs the catalog, the file of your tools' definitions: add --tools FILE." }
                } @else {
                    @if let Some(replay) = &report.replay {
                        (replay.render(&self.partly_replayed()))
                    } @else {
                        p.note { code { "toolcue eval" } " shows what routing would save." }
                    }
                    @if coverage.calls_outside > 0 {
                        p.note { "Calls to tools outside the catalog: " (number(coverage.calls_outside)) "." }
                    }
                }
                (self.built_ins())
            }
        }
    }

    fn built_ins(&self) -> Markup {
        let names: Vec<_> = self
            .built_ins
            .iter()
            .take(TOP)
            .map(|name| printable(name))
            .collect();
        html! {
            @if !names.is_empty() {
                p.note {
                    "The host's built-in tools are not routed, so they are left out: " (names.join(", "))
                    @if self.built_ins.len() > TOP { " and others" } "."
                }
            }
        }
    }

    /// A sentence to follow others, or nothing.
    fn partly_replayed(&self) -> String {
        match self.report.partly_replayed {
            Some((newest, all)) => format!(
                " This replays only the newest {} of {} calls, from an empty history; toolcue eval replays all.",
                number(newest),
                number(all)
            ),
            None => String::new(),
        }
    }

    fn totals(&self) -> Markup {
        let (usage, patterns) = (&self.usage, &self.patterns);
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
        html! {
            dl.totals { @for (name, value) in &totals { div { dt { (name) } dd { (value) } } } }
            p.note.terms {
                "A " b { "session" } ", or " b { "task" } ", is one conversation with an agent. A " b { "step" }
                " is the tool calls that the model made in one reply. The " b { "catalog" }
                " is all the tools that the agent has."
            }
        }
    }

    fn cards(&self) -> Markup {
        let (report, usage, coverage) = (self.report, &self.usage, &self.coverage);
        let Patterns {
            chains,
            loops,
            failures,
            ..
        } = &self.patterns;
        let chains = (!chains.is_empty()).then(|| tables::chains(chains));
        let loops = (!loops.is_empty()).then(|| tables::loops(loops));
        let failures = (!failures.is_empty()).then(|| tables::failures(failures));

        let has_costs = !report.costs.is_empty() && !coverage.is_mismatch;
        let costs = has_costs.then(|| charts::cost_against_use(&report.costs, coverage));
        let no_costs = if coverage.is_mismatch {
            MISMATCH
        } else {
            NEEDS_CATALOG
        };
        let unused = (!coverage.unused_tools.is_empty()).then(|| tables::unused(coverage));
        let no_unused = if has_costs {
            "Every tool has been called."
        } else {
            no_costs
        };

        let has_curve = report.curves.iter().any(|curve| !curve.points.is_empty());
        let learning = has_curve.then(|| charts::learning(&report.curves, &self.partly_replayed()));
        let no_curve = if coverage.is_mismatch {
            MISMATCH
        } else {
            "toolcue report draws it from sessions with calls that worked."
        };

        let hits = (usage.shortlisted > 0).then(|| charts::hit_rates(usage));
        let no_hits = "None of these calls was made while toolcue chose the tools that the model got.";
        html! {
            (card("graph", "What follows what", graph::follows(usage, &self.follows), "No tool has followed another yet."))
            (card("chains", "Top chains", chains, "No sequence has occurred twice yet."))
            div.pair {
                (card("costs", "Token cost against use", costs, no_costs))
                (card("learning", "Learning curve", learning, no_curve))
            }
            (card("unused", "Never called", unused, no_unused))
            (card("hits", "Live hit rate", hits, no_hits))
            (card("loops", "Loops", loops, "No loop has occurred twice."))
            (card("failures", "Failures", failures, "No call has failed."))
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

fn card(id: &str, title: &str, content: Option<Markup>, why_empty: &str) -> Markup {
    html! { section id=(id) { h2 { (title) } (content.unwrap_or_else(|| html! { p.note { (why_empty) } })) } }
}
