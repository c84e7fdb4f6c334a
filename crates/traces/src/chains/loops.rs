//! Steps that repeat: polling, paging, and agents going in circles.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::Loop;
use super::steps::{Steps, Symbol, WALL};

const MAX_PERIOD: usize = 3;

#[derive(Default)]
struct Tally {
    count: u64,
    sessions: u64,
    last_session: Option<u32>,
    laps: u64,
    longest: u64,
}

pub(super) fn loops(steps: &Steps, min_count: u64, top: usize) -> Vec<Loop> {
    let symbols = &steps.symbols;
    let mut tallies: HashMap<Vec<Symbol>, Tally> = HashMap::new();
    for period in 1..=MAX_PERIOD {
        // How many steps in a row have equalled the step one lap earlier. The final `WALL` ends every such run.
        let mut echoes = 0;
        for at in period..symbols.len() {
            if symbols[at] != WALL && symbols[at] == symbols[at - period] {
                echoes += 1;
                continue;
            }
            let (lap, laps) = (
                &symbols[at - period..at],
                1 + std::mem::take(&mut echoes) / period as u64,
            );
            if laps > 1 && (period == 1 || lap.iter().any(|&symbol| symbol != lap[0])) {
                let (tally, session) = (
                    tallies.entry(turned(steps, lap)).or_default(),
                    Some(steps.session(at - 1)),
                );
                tally.count += 1;
                tally.sessions += u64::from(std::mem::replace(&mut tally.last_session, session) != session);
                tally.laps += laps;
                tally.longest = tally.longest.max(laps);
            }
        }
    }
    let frequent = tallies.into_iter().filter(|(_, tally)| tally.count >= min_count);
    let mut loops: Vec<_> = frequent
        .map(
            |(
                lap,
                Tally {
                    count,
                    sessions,
                    laps,
                    longest,
                    ..
                },
            )| {
                let (tools, steps) = steps.spelt(&lap);
                Loop {
                    tools,
                    steps,
                    count,
                    sessions,
                    laps,
                    longest,
                }
            },
        )
        .collect();
    loops.sort_by(|a, b| (Reverse(a.laps), &a.tools, &a.steps).cmp(&(Reverse(b.laps), &b.tools, &b.steps)));
    loops.truncate(top);
    loops
}

/// Rotates a lap to start at the step that sorts first, so that a loop is the same wherever it was entered.
fn turned(steps: &Steps, lap: &[Symbol]) -> Vec<Symbol> {
    let rotations = (0..lap.len()).map(|start| [&lap[start..], &lap[..start]].concat());
    rotations
        .min_by_key(|rotation| steps.spelt(rotation))
        .unwrap_or_default()
}
