//! The follows graph: a picture of the strongest edges, and the data that the script looks tools up in.

use maud::{Markup, PreEscaped, html};
use serde_json::{Value, json};
use toolcue_catalog::internal::{printable, split_server};

use crate::coverage::Coverage;
use crate::layout::{self, Point, WIDTH};
use crate::text::{self, number, shortened};
use crate::usage::{Edge, Usage};

/// More than this cannot be read at a glance. The other tools are found by searching.
const DRAWN_TOOLS: usize = 40;
const DRAWN_EDGES: usize = 60;
const LABEL_LETTERS: usize = 26;
/// How many neighbours on each side of a tool are kept, which bounds the size of the page.
const NEIGHBOURS: usize = 50;

struct Label {
    tool: usize,
    /// Shown in small letters above the name.
    server: Option<String>,
    text: String,
    centre: Point,
    size: Point,
}

impl Label {
    fn new(usage: &Usage, tool: usize) -> Self {
        let name = &usage.tools[tool].name;
        let (server, own) = name
            .split_once(": ")
            .map_or_else(|| split_server(name), |(api, own)| (Some(api), own));
        let (server, text) = (
            server.map(|server| shortened(server, LABEL_LETTERS)),
            shortened(own, LABEL_LETTERS),
        );
        let width = text::width(&text).max(0.84 * server.as_deref().map_or(0.0, text::width)) + 18.0;
        let size = [width.round(), if server.is_some() { 36.0 } else { 26.0 }];
        Self {
            tool,
            server,
            text,
            centre: [0.0; 2],
            size,
        }
    }
}

/// The strongest edges and their tools, as far as both fit.
fn strongest(usage: &Usage) -> (Vec<usize>, Vec<Edge>) {
    let (mut tools, mut edges) = (Vec::new(), Vec::new());
    for edge in usage
        .edges
        .iter()
        .filter(|edge| edge.before != edge.after)
        .take(DRAWN_EDGES)
    {
        let new: Vec<_> = [edge.before, edge.after]
            .into_iter()
            .filter(|tool| !tools.contains(tool))
            .collect();
        if tools.len() + new.len() > DRAWN_TOOLS {
            break;
        }
        tools.extend(new);
        edges.push(*edge);
    }
    (tools, edges)
}

pub(crate) fn section(usage: &Usage, coverage: &Coverage) -> Markup {
    let searchable = usage.tools.len() + coverage.unused_tools.len();
    let (tools, edges) = strongest(usage);
    html! {
        section #graph {
            h2 { "What follows what" }
            p.note {
                "Of " (number(usage.edges.len() as u64)) " pairs, the " (edges.len())
                " that occur in the most sessions. Click a tool, or search all " (number(searchable as u64))
                ", for its neighbours."
                @if !edges.is_empty() { span.narrow { " The picture scrolls sideways." } }
            }
            div.controls {
                input #search type="search" placeholder="Search tools" aria-label="Search tools"
                    autocomplete="off";
                @if edges.len() > 1 {
                    label {
                        "Pairs drawn "
                        input #strength type="range" min="1" max=(edges.len()) value=(edges.len());
                    }
                }
            }
            div #matches aria-live="polite" {}
            @if !edges.is_empty() { div.wide { (picture(usage, &tools, &edges)) } }
            div #neighbours {}
            script #tools type="application/json" { (data(usage, coverage)) }
        }
    }
}

fn picture(usage: &Usage, tools: &[usize], edges: &[Edge]) -> Markup {
    let mut labels: Vec<_> = tools.iter().map(|&tool| Label::new(usage, tool)).collect();
    let place = |tool| tools.iter().position(|&drawn| drawn == tool).unwrap_or_default();
    let links: Vec<_> = edges
        .iter()
        .map(|edge| (place(edge.before), place(edge.after)))
        .collect();
    let (centres, height) = layout::place(&labels.iter().map(|label| label.size).collect::<Vec<_>>(), &links);
    labels
        .iter_mut()
        .zip(centres)
        .for_each(|(label, centre)| label.centre = centre);
    let name = |tool: usize| printable(&usage.tools[tool].name);
    html! {
        svg viewBox={ "0 0 " (WIDTH) " " (height) } role="group" aria-label="The strongest pairs of tools" {
            marker #arrow viewBox="0 0 10 10" refX="3" refY="5" markerWidth="10" markerHeight="10"
                markerUnits="userSpaceOnUse" orient="auto" { path d="M0 0L10 5L0 10z" {} }
            @for (edge, &(from, to)) in edges.iter().zip(&links) {
                @let thickness = 0.7 + 3.3 * edge.sessions as f64 / edges[0].sessions as f64;
                path.edge d=(arc(&labels[from], &labels[to])) stroke-width=(format!("{thickness:.1}"))
                    data-before=(edge.before) data-after=(edge.after) {
                    title { (name(edge.before)) " → " (name(edge.after)) ". Sessions: " (number(edge.sessions)) }
                }
            }
            @for Label { tool, server, text, centre: [x, y], size: [width, height] } in &labels {
                g.node data-tool=(tool) tabindex="0" role="button"
                    transform=(format!("translate({x:.0} {y:.0})")) {
                    title { (name(*tool)) }
                    rect x=(-width / 2.0) y=(-height / 2.0) width=(width) height=(height) rx="7" {}
                    @if let Some(server) = server { text.server y="-4" { (server) } }
                    text y=(if server.is_some() { 11 } else { 4 }) { (text) }
                }
            }
        }
    }
}

/// A path between two labels' borders. It bends to its right, so that a pair and its reverse both show.
fn arc(from: &Label, to: &Label) -> String {
    const BEND: f64 = 0.12;
    const ARROW_ROOM: f64 = 8.0;
    let ([x1, y1], [x2, y2]) = (from.centre, to.centre);
    let border = |label: &Label, [x, y]: Point, room: f64| {
        let (dx, dy) = (x - label.centre[0], y - label.centre[1]);
        let share = ((label.size[0] / 2.0 + room) / dx.abs())
            .min((label.size[1] / 2.0 + room) / dy.abs())
            .min(1.0);
        [label.centre[0] + share * dx, label.centre[1] + share * dy]
    };
    let bent = |[x1, y1]: Point, [x2, y2]: Point| {
        [
            (x1 + x2) / 2.0 - BEND * (y2 - y1),
            (y1 + y2) / 2.0 + BEND * (x2 - x1),
        ]
    };
    let aim = bent([x1, y1], [x2, y2]);
    let (start, end) = (border(from, aim, 0.0), border(to, aim, ARROW_ROOM));
    let [start, control, end] = [start, bent(start, end), end].map(|[x, y]| format!("{x:.0} {y:.0}"));
    format!("M{start}Q{control} {end}")
}

#[derive(Clone, Default)]
struct Side {
    /// Each neighbour, with the sessions and the steps of its pair.
    strongest: Vec<(usize, u64, u64)>,
    tools: u64,
}

/// The called tools, and after them the catalog's others.
fn data(usage: &Usage, coverage: &Coverage) -> Markup {
    let mut sides = vec![[Side::default(), Side::default()]; usage.tools.len()];
    for edge in &usage.edges {
        for (tool, side, other) in [(edge.after, 0, edge.before), (edge.before, 1, edge.after)] {
            let side = &mut sides[tool][side];
            side.tools += 1;
            if side.strongest.len() < NEIGHBOURS {
                side.strongest.push((other, edge.sessions, edge.steps));
            }
        }
    }
    let called = usage
        .tools
        .iter()
        .zip(sides)
        .zip(&coverage.called)
        .map(|((tool, sides), cost)| {
            let [before, after] = sides.map(|side| json!({"strongest": side.strongest, "tools": side.tools}));
            json!({
                "name": printable(&tool.name), "tokens": cost.map(|cost| cost.tokens),
                "sessions": tool.sessions, "calls": tool.calls, "failures": tool.failures,
                "requests": tool.requests, "before": before, "after": after,
            })
        });
    let unused = coverage.unused_tools.iter();
    let tools = called
        .chain(unused.map(|cost| json!({"name": printable(&cost.tool), "tokens": cost.tokens, "calls": 0})));
    // Inside a script element, only `<` can end it or start a comment.
    PreEscaped(tools.collect::<Value>().to_string().replace('<', "\\u003c"))
}
