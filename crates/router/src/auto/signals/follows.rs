//! What came after these calls before, and what came before the tools that the request is about?

use super::{Unit, stretched};
use crate::auto::grid::relative;
use crate::auto::scene::Scene;
use crate::auto::tallies::Context;

pub(super) const FOLLOWS: Unit = Unit {
    name: "follows",
    columns: &[
        "last",
        "ever",
        "same_boundary",
        "last_two",
        "later",
        "later_than_others",
        "leads_to_goal",
        "needs_other",
    ],
    measure,
    describe: |values| match values {
        [last, ..] if *last > 0.0 => Some("followed the last call before".to_owned()),
        [.., later, others, _, _] if later.max(*others) > 0.0 => {
            Some("came soon after these calls before".to_owned())
        }
        [.., leads, _] if *leads > 0.0 => {
            Some("usually comes before a tool that matches the request".to_owned())
        }
        _ => None,
    },
};

fn measure(scene: &Scene) -> Vec<Vec<f32>> {
    let moment = scene.sources.moment;
    let name = |back| moment.back(back).and_then(|call| call.name);
    let seen = scene.sources.follows_seen;
    let shares = scene.spread(scene.sources.follows);
    let mut others = vec![0.0; scene.len()];
    for back in 1..4 {
        let shares = scene.shares(name(back).map(Context::Later));
        others.iter_mut().zip(shares).for_each(|(sum, share)| *sum += share / 2.0);
    }
    let [leads, needs] = prerequisites(scene);
    vec![
        stretched(shares.iter().map(|share| share * seen / (seen + 1.0)).collect()),
        shares.iter().map(|share| super::saturated(share * seen, 1.5)).collect(),
        stretched(
            scene.shares(name(0).map(|last| Context::AfterIn { last, new_turn: moment.starts_turn() })),
        ),
        stretched(scene.shares(name(1).zip(name(0)).map(|(first, last)| Context::AfterTwo(first, last)))),
        stretched(scene.shares(name(0).map(Context::Later))),
        stretched(others),
        stretched(leads),
        needs,
    ]
}

/// For the few likeliest goals: which candidates prepare them, and how far each still lacks preparing.
fn prerequisites(scene: &Scene) -> [Vec<f32>; 2] {
    const GOALS: usize = 6;
    let moment = scene.sources.moment;
    let open = |word: usize| super::flag(moment.is_open(&moment.words[word]));
    let fits = relative(scene.described.sum(open)).into_iter().zip(relative(scene.learned.sum(open)));
    let mut fits: Vec<f32> = fits.map(|(described, learned)| (described + learned) / 2.0).collect();
    let mut done = vec![false; scene.len()];
    moment
        .calls
        .iter()
        .filter_map(|call| scene.slot_of_call(call))
        .for_each(|slot| (done[slot], fits[slot]) = (true, 0.0));
    let (mut leads, mut needs) = (vec![0.0_f32; scene.len()], vec![0.0; scene.len()]);
    for (goal, fit) in toolcue_bm25::internal::top(&fits, GOALS, |_| true) {
        let (before, _) = scene.counts(scene.names[goal as usize].map(Context::Before));
        for slot in (0..scene.len()).filter(|&slot| before[slot] > 0.0 && !done[slot]) {
            let share = (before[slot] / (scene.turns[goal as usize] + 1.0)).min(1.0);
            leads[slot] += share * fit * fit;
            needs[goal as usize] += share * (0.3 + 0.7 * fits[slot]);
        }
    }
    [leads, needs]
}
