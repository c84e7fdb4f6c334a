//! Histories that the public datasets lack, made from those that they have.

use std::sync::Arc;

use toolcue_cooccur::Link;
use toolcue_cooccur::internal::Episode;

type Episodes = Vec<Arc<Episode>>;

/// As if agents did a few of these tasks over and over, some far more than others.
pub(super) fn routine(
    episodes: &[Arc<Episode>],
    tasks: usize,
    runs: usize,
    random: &mut fastrand::Rng,
) -> Episodes {
    let tasks = random.choose_multiple(episodes, tasks);
    let run = |_| {
        let task = tasks.get((random.f32().powi(2) * tasks.len() as f32) as usize)?;
        Some(Arc::new(Episode {
            session: random.u64(..),
            ..Episode::clone(task)
        }))
    };
    (0..runs).filter_map(run).collect()
}

/// As if the tasks were branches of one: they begin alike, and only counts tell what comes next.
pub(super) fn with_one_opening(episodes: &[Arc<Episode>]) -> Episodes {
    let opening = episodes
        .iter()
        .flat_map(|episode| &episode.turns)
        .find(|turn| !turn.calls.is_empty());
    changed(episodes, |episode| {
        episode.turns.retain(|turn| !turn.calls.is_empty());
        episode.turns.truncate(1);
        if let (Some(turn), Some(opening)) = (episode.turns.first_mut(), opening) {
            turn.request = opening.request.clone();
            turn.calls[0].tool = opening.calls[0].tool;
        }
    })
}

/// As if requests were not stored.
pub(super) fn without_requests(episodes: &[Arc<Episode>]) -> Episodes {
    changed(episodes, |episode| {
        for turn in &mut episode.turns {
            turn.request = "".into();
        }
    })
}

/// As if the model called all of a turn's tools at once.
pub(super) fn in_parallel(episodes: &[Arc<Episode>]) -> Episodes {
    changed(episodes, |episode| {
        for turn in &mut episode.turns {
            let mut seen = hashbrown::HashSet::new();
            turn.calls.retain(|call| seen.insert(call.tool));
            for call in turn.calls.iter_mut().skip(1) {
                call.link = Link::Together;
            }
        }
    })
}

fn changed(episodes: &[Arc<Episode>], change: impl Fn(&mut Episode)) -> Episodes {
    let mut episodes = episodes.to_vec();
    for episode in &mut episodes {
        change(Arc::make_mut(episode));
    }
    episodes
}
