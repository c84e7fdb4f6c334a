//! The follows graph: a picture of the pairs of tools that occur in the most sessions.

use std::collections::HashMap;

use maud::{Markup, html};
use toolcue_catalog::internal::{printable, split_server};

use crate::follows::Follows;
use crate::layout::{self, Point, WIDTH};
use crate::text::{self, number, shortened};
use crate::usage::Usage;

/// More than this cannot be read at a glance. The other tools are found by searching.
const DRAWN_TOOLS: usize = 40;
const DRAWN_EDGES: usize = 60;
const LABEL_LETTERS: usize = 26;

/// Refers to tools by their place in [`Usage::tools`].
#[derive(Clone, Copy)]
struct Edge {
    before: usize,
    after: usize,
    sessions: u64,
}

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
fn strongest(all: &[Edge]) -> (Vec<usize>, Vec<Edge>) {
    let (mut tools, mut edges) = (Vec::new(), Vec::new());
    for edge in all.iter().take(DRAWN_EDGES) {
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

/// `None` if no tool has followed another.
pub(crate) fn follows(usage: &Usage, follows: &Follows) -> Option<Markup> {
    let places: HashMap<&String, usize> = usage.tools.iter().map(|tool| &tool.name).zip(0..).collect();
    let between_two = follows.pairs.iter().filter(|pair| pair.before != pair.after);
    let all = Vec::from_iter(between_two.filter_map(|pair| {
        Some(Edge {
            before: *places.get(&pair.before)?,
            after: *places.get(&pair.after)?,
            sessions: pair.sessions,
        })
    }));
    let (tools, edges) = strongest(&all);
    (!edges.is_empty()).then(|| html! {
        p.note {
            "An arrow leads from a tool to one that was called in the next step, and is thicker the more sessions "
            "did that. Of " (number(all.len() as u64)) " such pairs, these are the " (edges.len())
            " that occur in the most sessions. Click a tool for its figures."
            span.narrow { " The picture scrolls sideways." }
        }
        @if edges.len() > 1 {
            label.controls {
                "Pairs drawn " input #strength type="range" min="1" max=(edges.len()) value=(edges.len());
            }
        }
        div.wide { (picture(usage, &tools, &edges)) }
    })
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
