//! Does `good` mean that the right tool is there, and `weak` that it may not be?

use toolcue::{Error, Limits, Router, Transcript, Turn, Verdict};

use crate::metrics::mean;
use crate::{Dataset, VerdictErrors};

/// Each turn costs a new index, so a long dataset is sampled evenly.
const MAX_TURNS: usize = 500;

pub(crate) fn measure(router: &Router, dataset: &Dataset) -> Result<VerdictErrors, Error> {
    let turns = dataset
        .test
        .iter()
        .flat_map(|session| (0..session.turns.len()).map(|at| &session.turns[..=at]));
    let turns: Vec<&[Turn]> = turns
        .filter(|turns| turns.last().is_some_and(|turn| !turn.calls.is_empty()))
        .collect();
    let (mut with_tool, mut without_tool) = (Vec::new(), Vec::new());
    let mut trials = Vec::new();
    for turns in turns.iter().step_by(turns.len().div_ceil(MAX_TURNS).max(1)) {
        let mut so_far = Transcript::new(turns.iter().cloned());
        let calls = so_far
            .turns
            .last_mut()
            .map(|turn| std::mem::take(&mut turn.calls))
            .unwrap_or_default();
        let right: Vec<&str> = calls
            .iter()
            .filter_map(|call| Some(dataset.catalog.resolve(&call.tool)?.name()))
            .collect();
        let shortlist = router.route(&so_far, &Limits::new())?;
        if shortlist.names().iter().any(|name| right.contains(name)) {
            with_tool.push(shortlist.verdict() != Verdict::Good);
        }
        trials.push((so_far, right));
    }
    for (so_far, right) in &trials {
        let mut catalog = dataset.catalog.clone();
        right.iter().for_each(|name| drop(catalog.remove(name)));
        router.set_catalog(catalog);
        without_tool.push(router.route(so_far, &Limits::new())?.verdict() == Verdict::Good);
    }
    Ok(VerdictErrors {
        turns: trials.len(),
        false_weak: mean(with_tool.into_iter()),
        false_good: mean(without_tool.into_iter()),
    })
}
