//! Where the graph's labels go. Each connected group gets a force simulation and enough nudging that no
//! labels overlap, and the groups are then packed onto the canvas.

use fjadra::{Link, ManyBody, Node, PositionX, PositionY, SimulationBuilder};

pub(crate) const WIDTH: f64 = 1120.0;
/// The least room between two labels, across and down. An arrow must fit into it.
const GAP: Point = [34.0, 26.0];
/// Labels are wide, so the simulation's round shapes are stretched to match.
const STRETCH: f64 = 1.9;
const MAX_NUDGES: usize = 2_000;
/// Groups are packed on a grid of this many pixels.
const COLUMN: f64 = 8.0;

pub(crate) type Point = [f64; 2];

/// The centres of labels of these sizes, and the height of the canvas.
pub(crate) fn place(sizes: &[Point], links: &[(usize, usize)]) -> (Vec<Point>, f64) {
    let mut centres = vec![[0.0; 2]; sizes.len()];
    let mut skyline = vec![0.0; (WIDTH / COLUMN) as usize];
    for group in groups(sizes.len(), links) {
        let local = |label| group.iter().position(|&member| member == label);
        let inner: Vec<_> = links
            .iter()
            .filter_map(|&(from, to)| local(from).zip(local(to)))
            .collect();
        let reach: Vec<Point> = group
            .iter()
            .map(|&label| [0, 1].map(|axis| (sizes[label][axis] + GAP[axis]) / 2.0))
            .collect();
        let (shape, size) = arrange(&reach, &inner);
        let corner = drop_onto(&mut skyline, size);
        for (&label, [x, y]) in group.iter().zip(shape) {
            centres[label] = [corner[0] + x, corner[1] + y];
        }
    }
    let unused = skyline.iter().rev().take_while(|&&height| height == 0.0).count() as f64 * COLUMN;
    centres.iter_mut().for_each(|centre| centre[0] += unused / 2.0);
    (centres, skyline.into_iter().fold(0.0, f64::max).ceil())
}

/// The labels that links connect, the largest group first.
fn groups(labels: usize, links: &[(usize, usize)]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = (0..labels).map(|label| vec![label]).collect();
    for (from, to) in links {
        let [one, other] = [from, to].map(|label| groups.iter().position(|group| group.contains(label)));
        if let Some((one, other)) = one.zip(other).filter(|(one, other)| one != other) {
            let later = groups.remove(one.max(other));
            groups[one.min(other)].extend(later);
        }
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups
}

/// One group's centres, measured from its corner, and its size. `reach` is half the room of each label.
fn arrange(reach: &[Point], links: &[(usize, usize)]) -> (Vec<Point>, Point) {
    let mut centres = stacked(reach, links).unwrap_or_else(|| simulated(reach.len(), links));
    for _ in 0..MAX_NUDGES {
        let moved = nudge(&mut centres, reach);
        for (centre, reach) in centres.iter_mut().zip(reach) {
            centre[0] = centre[0].clamp(reach[0] - WIDTH / 2.0, WIDTH / 2.0 - reach[0]);
        }
        if !moved {
            break;
        }
    }
    let size = [0, 1].map(|axis| {
        let edges = |side: f64| {
            centres
                .iter()
                .zip(reach)
                .map(move |(centre, reach)| centre[axis] + side * reach[axis])
        };
        let (low, high) = (
            edges(-1.0).fold(f64::MAX, f64::min),
            edges(1.0).fold(f64::MIN, f64::max),
        );
        centres.iter_mut().for_each(|centre| centre[axis] -= low);
        high - low
    });
    (centres, size)
}

/// A short, plain chain reads best from the top down.
fn stacked(reach: &[Point], links: &[(usize, usize)]) -> Option<Vec<Point>> {
    const LONGEST: usize = 6;
    let first = (0..reach.len()).find(|&label| links.iter().all(|link| link.1 != label))?;
    let next = |&label: &usize| links.iter().find(|link| link.0 == label).map(|link| link.1);
    let chain: Vec<_> = std::iter::successors(Some(first), next).take(LONGEST).collect();
    let (mut centres, mut top) = (vec![[0.0; 2]; reach.len()], 0.0);
    for &label in &chain {
        centres[label][1] = top + reach[label][1];
        top += 2.0 * reach[label][1];
    }
    (chain.len() == reach.len() && links.len() < reach.len()).then_some(centres)
}

fn simulated(labels: usize, links: &[(usize, usize)]) -> Vec<Point> {
    // The denser a group, the more room its arrows need.
    let distance = (40.0 + 36.0 * links.len() as f64 / labels as f64).min(220.0);
    let mut simulation = SimulationBuilder::new()
        .build((0..labels).map(|_| Node::default()))
        .add_force("links", Link::new(links.iter().copied()).distance(distance))
        .add_force("repulsion", ManyBody::new().strength(-6.0 * distance))
        .add_force("across", PositionX::new().strength(0.12))
        .add_force("down", PositionY::new().strength(0.12));
    simulation.step();
    let spread = simulation.positions().map(|[x, _]| x.abs()).fold(1.0, f64::max);
    let stretch = STRETCH.min(0.42 * WIDTH / spread);
    simulation.positions().map(|[x, y]| [x * stretch, y]).collect()
}

/// Pushes each pair of labels that are too close apart, the shorter way. Tells whether any were.
fn nudge(centres: &mut [Point], reach: &[Point]) -> bool {
    let mut moved = false;
    for (one, other) in (0..centres.len()).flat_map(|one| (0..one).map(move |other| (one, other))) {
        let apart = [0, 1].map(|axis| centres[one][axis] - centres[other][axis]);
        let overlap = [0, 1].map(|axis| reach[one][axis] + reach[other][axis] - apart[axis].abs());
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

/// Puts a box where the skyline is lowest, and returns its corner.
fn drop_onto(skyline: &mut [f64], [width, height]: Point) -> Point {
    let columns = ((width / COLUMN).ceil() as usize).clamp(1, skyline.len());
    let floors = skyline
        .windows(columns)
        .map(|under| under.iter().copied().fold(0.0, f64::max))
        .enumerate();
    let (column, floor) = floors.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
    skyline[column..column + columns].fill(floor + height);
    [column as f64 * COLUMN, floor]
}
