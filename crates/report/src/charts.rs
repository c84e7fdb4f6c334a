//! The charts, as SVG that takes its colours from the page's style sheet.

use std::cmp::Reverse;
use std::collections::HashSet;

use maud::{Markup, html};
use toolcue_catalog::internal::printable;

use crate::coverage::Coverage;
use crate::tables::tool;
use crate::text::{self, number, percent, shortened};
use crate::usage::{CUTOFFS, Usage};
use crate::{Cost, Curve};

const SIZE: [f64; 2] = [540.0, 300.0];
/// The plot's left, right, top and bottom.
const FRAME: [f64; 4] = [58.0, 520.0, 14.0, 256.0];
const TICKS: u32 = 4;
/// How many of the most used tools are named, beside the costliest.
const NAMED_DOTS: usize = 5;
const LABEL_HEIGHT: f64 = 14.0;

/// A plot with a count on the x axis, and a share that starts at zero on the y axis.
struct Plot {
    /// Evenly spaced on the page.
    x_ticks: Vec<f64>,
    x_scale: fn(f64) -> f64,
    y_end: f64,
}

impl Plot {
    fn linear(points: impl Iterator<Item = (f64, f64)>) -> Self {
        let (x, y) = points.fold((0.0, 0.0), |(x, y), point| (point.0.max(x), point.1.max(y)));
        let x_ticks = tick_shares().map(|share| share * round_end(x)).collect();
        Self {
            x_ticks,
            x_scale: |x| x,
            y_end: round_end(100.0 * y).min(100.0) / 100.0,
        }
    }

    /// A plot with a logarithmic x axis. On a linear one, a few huge definitions would squeeze all the others
    /// together.
    fn logarithmic(points: impl Iterator<Item = (f64, f64)> + Clone) -> Self {
        let powers = || points.clone().map(|point| point.0.max(1.0).log10());
        let low = powers().fold(f64::MAX, f64::min).floor() as i32;
        let high = powers().fold(f64::from(low) + 1.0, f64::max).ceil() as i32;
        let x_ticks = (low..=high).map(|power| 10f64.powi(power)).collect();
        Self {
            x_ticks,
            x_scale: |x| x.max(1.0).log10(),
            ..Self::linear(points)
        }
    }

    fn at(&self, x: f64, y: f64) -> (f64, f64) {
        let [left, right, top, bottom] = FRAME;
        let [start, x, end] = [self.x_ticks[0], x, self.x_ticks[self.x_ticks.len() - 1]].map(self.x_scale);
        let across = (x - start) / (end - start);
        (
            (left + (right - left) * across).round(),
            (bottom - (bottom - top) * y / self.y_end).round(),
        )
    }

    fn draw(&self, x_title: &str, y_title: &str, marks: Markup) -> Markup {
        let [left, right, top, bottom] = FRAME;
        let upright = format!("translate(12 {}) rotate(-90)", (top + bottom) / 2.0);
        let (canvas, label) = (
            format!("0 0 {} {}", SIZE[0], SIZE[1]),
            format!("{y_title} against {x_title}"),
        );
        html! {
            svg.chart viewBox=(canvas) role="img" aria-label=(label) {
                @for tick in tick_shares().map(|share| share * self.y_end) {
                    @let y = self.at(0.0, tick).1;
                    line.rule x1=(left) x2=(right) y1=(y) y2=(y) {}
                    text x=(left - 8.0) y=(y + 4.0) text-anchor="end" { (percent(tick)) }
                }
                @for &tick in &self.x_ticks {
                    @let x = self.at(tick, 0.0).0;
                    text x=(x) y=(bottom + 18.0) text-anchor="middle" { (number(tick as u64)) }
                }
                text x=((left + right) / 2.0) y=(SIZE[1] - 4.0) text-anchor="middle" { (x_title) }
                text transform=(upright) text-anchor="middle" { (y_title) }
                (marks)
            }
        }
    }
}

fn tick_shares() -> impl Iterator<Item = f64> {
    (0..=TICKS).map(|tick| f64::from(tick) / f64::from(TICKS))
}

/// The least end of an axis that holds `most` and has whole, round ticks.
fn round_end(most: f64) -> f64 {
    let steps = (0..18)
        .flat_map(|power| [1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 7.5].map(|step| step * 10f64.powi(power)));
    steps
        .filter(|step| step.fract() == 0.0)
        .map(|step| step * f64::from(TICKS))
        .find(|&end| end >= most)
        .unwrap_or(most)
}

pub(crate) fn cost_against_use(costs: &[Cost], coverage: &Coverage) -> Markup {
    let plot = Plot::logarithmic(costs.iter().map(|cost| (cost.tokens as f64, cost.session_share)));
    let at = |cost: &Cost| plot.at(cost.tokens as f64, cost.session_share);
    let tokens = |costs: &mut dyn Iterator<Item = &Cost>| costs.map(|cost| cost.tokens as u64).sum::<u64>();
    let unused = || coverage.unused_tools.iter().copied();
    let unused_names: HashSet<&String> = unused().map(|cost| &cost.tool).collect();

    let mut most_used: Vec<_> = costs.iter().filter(|cost| cost.session_share > 0.0).collect();
    most_used.sort_by(|a, b| b.session_share.total_cmp(&a.session_share));
    let costliest = costs.iter().min_by_key(|cost| Reverse(cost.tokens));
    let mut named: Vec<(String, f64, f64)> = Vec::new();
    for cost in costliest
        .into_iter()
        .chain(most_used.into_iter().take(NAMED_DOTS))
    {
        let (label, (x, y)) = (shortened(&cost.tool, 26), at(cost));
        let width = text::width(&label);
        let [right, left] = [(x + 8.0, y), (x - 8.0 - width, y)];
        let above = (x + 8.0 - width, y - LABEL_HEIGHT);
        // The tools that few sessions use crowd along the axis, so there a label goes above its dot.
        let places = if y > FRAME[3] - 2.0 * LABEL_HEIGHT {
            [(right.0, above.1), above]
        } else {
            [right, left]
        };
        let is_free = |&(x, y): &(f64, f64)| {
            let is_clear_of = |(other, start, middle): &(String, f64, f64)| {
                (middle - y).abs() > LABEL_HEIGHT || x + width < *start || start + text::width(other) < x
            };
            x >= FRAME[0] && x + width <= SIZE[0] && named.iter().all(is_clear_of)
        };
        if let Some((x, y)) = places.into_iter().find(is_free) {
            named.push((label, x, y));
        }
    }
    let marks = html! {
        @for cost in costs {
            circle.dot.unused[unused_names.contains(&cost.tool)] cx=(at(cost).0) cy=(at(cost).1) r="4"
                data-name=(printable(&cost.tool)) {
                title {
                    (printable(&cost.tool)) ": " (cost.tokens) " tokens, "
                    (percent(cost.session_share)) " of sessions"
                }
            }
        }
        @for (label, x, y) in &named { text.named x=(x.round()) y=(y + 4.0) { (label) } }
    };
    html! {
        p.note {
            "Each dot is a tool. All their definitions take " b { (number(tokens(&mut costs.iter()))) } " tokens, of which "
            b { (number(tokens(&mut unused()))) } " go to tools that were never called ("
            (number(unused().count() as u64)) " of " (number(costs.len() as u64)) ", in orange)."
            @if let Some(cost) = costliest {
                " The costliest is " (tool(&cost.tool)) ", with " (number(cost.tokens as u64)) "."
            }
        }
        (plot.draw("Tokens in the definition (log scale)", "Sessions that used it", marks))
    }
}

/// `scope` says how much of the history was replayed, if not all.
pub(crate) fn learning(curves: &[Curve], scope: &str) -> Markup {
    let plot = Plot::linear(
        curves
            .iter()
            .flat_map(|curve| &curve.points)
            .map(|&(x, y)| (x as f64, y)),
    );
    let at = |&(calls, rate): &(u64, f64)| plot.at(calls as f64, rate);
    let marks = html! {
        @for (series, curve) in curves.iter().enumerate() {
            g class={ "series s" (series % 3) } {
                polyline points={ @for (x, y) in curve.points.iter().map(at) { (x) "," (y) " " } } {}
                @for point in &curve.points {
                    circle cx=(at(point).0) cy=(at(point).1) r="3.5" {
                        title { (curve.ranker) ": " (percent(point.1)) " at " (number(point.0)) " calls" }
                    }
                }
            }
        }
    };
    html! {
        p.note {
            "Does the history help? In a replay, how often the next tool called was among the five that toolcue "
            "ranked first, before it had learned that call." (scope)
            @for (series, curve) in curves.iter().enumerate() {
                " " span class={ "key s" (series % 3) } { (curve.ranker) }
            }
        }
        (plot.draw("Calls learned", "In the first five", marks))
    }
}

pub(crate) fn hit_rates(usage: &Usage) -> Markup {
    html! {
        p.note {
            "Where the called tool stood on the list that the model really got, over "
            (number(usage.shortlisted)) " calls. A tool that it had to search for counts as one miss in a turn."
        }
        table { tbody {
            @for (cutoff, hits) in CUTOFFS.into_iter().zip(usage.hits) {
                @let share = hits as f64 / usage.shortlisted as f64;
                tr {
                    td { @match cutoff { 1 => "First", u32::MAX => "Anywhere", _ => { "Top " (cutoff) } } }
                    td.long { (bar(share)) }
                    td.figure { (percent(share)) }
                }
            }
        } }
    }
}

pub(crate) fn bar(share: f64) -> Markup {
    html! { span.bar { span style={ "width:" (percent(share)) } {} } }
}
