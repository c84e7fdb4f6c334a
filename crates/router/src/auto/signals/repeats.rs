//! Was the tool called already, and is it one that gets called again?

use super::{Unit, flag, saturated};
use crate::auto::moment::Called;
use crate::auto::scene::Scene;
use crate::auto::tallies::Context;

pub(super) const REPEATS: Unit = Unit {
    name: "repeats",
    columns: &[
        "last",
        "in_turn",
        "before_turn",
        "recency",
        "run",
        "repeated_before",
        "recurs",
        "echo",
        "habit",
    ],
    measure,
    describe: |values| match values {
        [last, ..] if *last > 0.0 => Some("was the last call".to_owned()),
        [_, in_turn, ..] if *in_turn > 0.0 => Some("was called in this turn".to_owned()),
        [_, _, before, ..] if *before > 0.0 => Some("was called earlier in the session".to_owned()),
        _ => None,
    },
};

fn measure(scene: &Scene) -> Vec<Vec<f32>> {
    let (moment, recall) = (scene.sources.moment, scene.sources.recall);
    let times = |calls: &[Called]| {
        let mut times = vec![0.0; scene.len()];
        calls.iter().filter_map(|call| scene.slot_of_call(call)).for_each(|slot| times[slot] += 1.0);
        times.into_iter().map(|times| saturated(times, 0.5)).collect::<Vec<f32>>()
    };
    let [mut last, mut recency, mut run, mut repeated, mut recurs, mut echo, mut habit] =
        std::array::from_fn(|_| vec![0.0; scene.len()]);
    let latest = moment.back(0).and_then(|call| call.tool);
    for (at, call) in moment.calls.iter().enumerate() {
        let Some(slot) = scene.slot_of_call(call) else { continue };
        let ago = moment.calls.len() - at;
        (last[slot], recency[slot]) = (flag(ago == 1), 1.0 / ago as f32);
        // A loop repeats itself: what followed the last tool earlier in this session may again.
        if at > 0 && moment.calls[at - 1].tool == latest {
            echo[slot] = 1.0;
        }
    }
    let calls = scene.sources.recall.row(Context::Call);
    for slot in (0..scene.len()).filter(|&slot| recency[slot] > 0.0) {
        let Some(name) = scene.names[slot] else { continue };
        let (again, all) = recall.count(Context::After(name), name);
        repeated[slot] = (again as f32 / (all + 1) as f32).sqrt();
        recurs[slot] =
            (recall.count(Context::Later(name), name).0 as f32 / (calls.count(name) + 1) as f32).sqrt();
    }
    if let Some(slot) = moment.back(0).and_then(|call| scene.slot_of_call(&call)) {
        run[slot] = saturated(
            (moment.calls.iter().rev().take_while(|call| call.tool == latest).count() - 1) as f32,
            2.0,
        );
    }
    // How often these agents repeat a tool within a turn at all.
    let repeats = 1.0 - (recall.row(Context::Turn).total + 9) as f32 / (calls.total + 10) as f32;
    moment
        .in_turn()
        .iter()
        .filter_map(|call| scene.slot_of_call(call))
        .for_each(|slot| habit[slot] = repeats.sqrt());
    vec![
        last,
        times(moment.in_turn()),
        times(moment.before_turn()),
        recency,
        run,
        repeated,
        recurs,
        echo,
        habit,
    ]
}
