//! What `eval` and `report` replay of a history, and against which tools.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use toolcue::{Catalog, CoOccurrenceTracker, Entry, StoreError, Tool, Transcript};
use toolcue_catalog::internal::built_in_calls;

/// The tools that stand in for a missing catalog.
pub(super) struct CalledTools {
    /// By name alone.
    pub(super) catalog: Catalog,
    /// A host's own tools, which are not in `catalog`.
    pub(super) built_ins: BTreeSet<String>,
}

impl CalledTools {
    pub(super) fn of(sessions: &[Transcript]) -> Self {
        let (mut called, mut built_ins, none) = (BTreeSet::new(), BTreeSet::new(), Catalog::default());
        for session in sessions {
            let names: Vec<&str> = session.calls().map(|call| &*call.tool).collect();
            built_ins.extend(built_in_calls(names.iter().copied(), &none));
            called.extend(names);
        }
        Self {
            catalog: called
                .difference(&built_ins)
                .map(|name| Tool::new(name, ""))
                .collect(),
            built_ins: built_ins.into_iter().map(str::to_owned).collect(),
        }
    }
}

/// The newest sessions that hold up to `max_calls` calls, in the store's order, and the calls of all sessions.
/// The oldest of them may have lost its first calls.
pub(super) fn newest_sessions(
    tracker: &CoOccurrenceTracker,
    max_calls: usize,
) -> Result<(Vec<Transcript>, usize), StoreError> {
    let mut by_time = BTreeMap::new();
    let (mut place, mut kept_calls, mut all_calls) = (0, 0, 0);
    tracker.for_each_entry(|entry| {
        if let Entry::Session(session) = entry
            && let calls @ 1.. = session.calls().count()
        {
            let end = session.calls().filter_map(|call| call.at).max();
            by_time.insert((end, place), (session, calls));
            (place, kept_calls, all_calls) = (place + 1, kept_calls + calls, all_calls + calls);
            while let Some(oldest) = by_time.first_entry()
                && kept_calls - oldest.get().1 >= max_calls
            {
                kept_calls -= oldest.remove().1;
            }
        }
        ControlFlow::Continue(())
    })?;
    if let Some((oldest, _)) = by_time.values_mut().next() {
        drop_first_calls(oldest, kept_calls.saturating_sub(max_calls));
    }
    let mut sessions = Vec::from_iter(by_time);
    sessions.sort_by_key(|&((_, place), _)| place);
    let sessions = sessions.into_iter().map(|(_, (session, _))| session);
    Ok((sessions.collect(), all_calls))
}

fn drop_first_calls(session: &mut Transcript, mut count: usize) {
    session.turns.retain_mut(|turn| {
        if count == 0 {
            return true;
        }
        count -= turn.calls.drain(..count.min(turn.calls.len())).count();
        !turn.calls.is_empty()
    });
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use toolcue::Turn;

    use super::*;

    #[test]
    fn the_newest_calls_are_kept_whatever_order_they_were_learned_in() {
        let tracker = CoOccurrenceTracker::new();
        let sessions = [(2, ["c", "d"]), (3, ["e", "f"]), (1, ["a", "b"])].map(|(day, tools)| {
            let mut turn = Turn::new("").with_calls(tools);
            for call in &mut turn.calls {
                call.at = Some(UNIX_EPOCH + Duration::from_hours(24 * day));
            }
            Transcript::new([turn])
        });
        tracker.learn(sessions).unwrap();
        for (max_calls, expected) in [(1, "f"), (2, "ef"), (3, "def"), (6, "abcdef"), (9, "abcdef")] {
            let (sessions, all_calls) = newest_sessions(&tracker, max_calls).unwrap();
            let calls = sessions.iter().flat_map(Transcript::calls);
            let mut tools: Vec<_> = calls.map(|call| &*call.tool).collect();
            tools.sort_unstable();
            assert_eq!((&*tools.concat(), all_calls), (expected, 6));
        }
    }
}
