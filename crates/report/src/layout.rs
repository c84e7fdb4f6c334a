//! Where the graph's labels go: a force simulation, then enough nudging that none overlap.

use fjadra::{Collide, Link, ManyBody, Node, PositionX, PositionY, SimulationBuilder};

pub(crate) const WIDTH: f64 = 1120.0;
pub(crate) const LABEL_HEIGHT: f64 = 24.0;
/// The least room between two labels, across and down. An arrow must fit into it.
const GAP: [f64; 2] = [26.0, 20.0];
const MARGIN: f64 = 14.0;
const MAX_NUDGES: usize = 2_000;

/// The centres of labels of these widths, and the height of the canvas.
pub(crate) fn place(widths: &[f64], links: &[(usize, usize)]) -> (Vec<[f64; 2]>, f64) {
    let height = (120.0 + 10.0 * widths.len() as f64).round();
    let mut simulation = SimulationBuilder::new()
        .build(widths.iter().map(|_| Node::default()))
        .add_force("links", Link::new(links.iter().copied()).distance(42.0).iterations(3))
        .add_force("repulsion", ManyBody::new().strength(-150.0))
        .add_force("room", Collide::new().radius(|_| 20.0).iterations(2))
        .add_force("across", PositionX::new().strength(0.2))
        .add_force("down", PositionY::new().strength(0.1));
    simulation.step();
    let mut centres: Vec<[f64; 2]> = simulation.positions().collect();

    let reach = |at: usize| [widths[at] / 2.0, LABEL_HEIGHT / 2.0];
    for (axis, side) in [WIDTH, height].into_iter().enumerate() {
        let along = || centres.iter().map(|centre| centre[axis]);
        let (low, high) = (along().fold(f64::MAX, f64::min), along().fold(f64::MIN, f64::max));
        // A handful of tools should not be flung to the corners.
        let room = (side - [180.0, 60.0][axis]).min(4.0 * (high - low));
        for centre in &mut centres {
            centre[axis] = side / 2.0 + room * (centre[axis] - (low + high) / 2.0) / (high - low).max(1.0);
        }
    }
    for _ in 0..MAX_NUDGES {
        let moved = nudge(&mut centres, reach);
        for (at, centre) in centres.iter_mut().enumerate() {
            for (axis, side) in [WIDTH, height].into_iter().enumerate() {
                let edge = MARGIN + reach(at)[axis];
                centre[axis] = centre[axis].clamp(edge, side - edge);
            }
        }
        if !moved {
            break;
        }
    }
    (centres, height)
}

/// Pushes each pair of labels that are too close apart, the shorter way. Tells whether any were.
fn nudge(centres: &mut [[f64; 2]], reach: impl Fn(usize) -> [f64; 2]) -> bool {
    let mut moved = false;
    for (one, other) in (0..centres.len()).flat_map(|one| (0..one).map(move |other| (one, other))) {
        let apart = [0, 1].map(|axis| centres[one][axis] - centres[other][axis]);
        let overlap =
            [0, 1].map(|axis| reach(one)[axis] + reach(other)[axis] + GAP[axis] - apart[axis].abs());
        if overlap.iter().all(|&overlap| overlap > 1.0) {
            let axis = usize::from(overlap[1] < overlap[0]);
            let push = overlap[axis].copysign(apart[axis]) / 2.0;
            centres[one][axis] += push;
            centres[other][axis] -= push;
            moved = true;
        }
    }
    moved
}
