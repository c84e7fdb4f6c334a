use proptest::prelude::*;
use toolcue_cooccur::CoOccurrenceTracker;
use toolcue_traces::internal::chain_text;
use toolcue_traces::{Filter, Patterns, mine_chains};

use crate::{history, run, seeded};

/// Each entry is a session and how often it was run.
fn mined(sessions: &[(&str, usize)]) -> Patterns {
    let tracker = history(
        sessions
            .iter()
            .flat_map(|&(steps, times)| vec![run(steps); times]),
    );
    mine_chains(&tracker, &Filter::new(), 100).unwrap()
}

fn listed(patterns: &Patterns) -> Vec<String> {
    patterns
        .chains
        .iter()
        .map(|chain| chain_text(&chain.tools, &chain.steps))
        .collect()
}

#[test]
fn a_planted_chain_has_the_right_figures_and_its_fragments_are_not_listed() {
    let patterns = mined(&[
        ("a b c", 5),
        ("a b! c", 3),
        ("a b c x a b c", 1),
        ("a", 9),
        ("a b y", 1),
    ]);
    assert_eq!(listed(&patterns), ["a → b → c"]);
    let chain = &patterns.chains[0];
    assert_eq!(
        (chain.count, chain.sessions, chain.round_trips_saved),
        (10, 9, 20)
    );
    assert_eq!((chain.determinism, chain.success_rate), (0.5, 0.7));
    assert_eq!((patterns.sessions, patterns.calls), (19, 43));
}

#[test]
fn a_part_that_also_occurs_alone_is_listed() {
    assert_eq!(
        listed(&mined(&[("a b c", 4), ("b c", 3)])),
        ["a → b → c", "b → c"]
    );
}

#[test]
fn a_long_flow_is_listed_once() {
    assert_eq!(
        listed(&mined(&[("a b c d e f g h", 3)])),
        ["a → b → c → d → e → f"]
    );
}

#[test]
fn calls_made_together_are_one_step_in_any_order() {
    let patterns = mined(&[("b+a c", 1), ("a+b c", 1), ("a+b+c+d+e+f g", 2)]);
    assert_eq!(listed(&patterns), ["a + b → c"]);
    assert_eq!(patterns.chains[0].round_trips_saved, 2);
}

#[test]
fn repeats_are_loops_wherever_they_are_entered() {
    let patterns = mined(&[
        ("p p p p x p p", 1),
        ("e t e t e t", 1),
        ("t e t e t", 1),
        ("p", 1),
    ]);
    let loops = patterns.loops.iter().map(|found| {
        (
            chain_text(&found.tools, &found.steps),
            found.count,
            found.sessions,
            found.laps,
            found.longest,
        )
    });
    assert_eq!(
        loops.collect::<Vec<_>>(),
        [("p".to_owned(), 2, 1, 6, 4), ("e → t".to_owned(), 2, 2, 5, 3)]
    );
    assert!(!listed(&patterns).contains(&"p → p".to_owned()));
}

#[test]
fn what_follows_a_failure_is_tallied() {
    let failures = mined(&[("a! a! a", 1), ("a! login a", 2), ("b a!", 1)]).failures;
    let [a] = &failures[..] else {
        panic!("{failures:?}")
    };
    assert_eq!(
        (a.calls, a.failures, a.retried, a.recovered, a.stopped),
        (8, 5, 2, 1, 1)
    );
    assert_eq!(a.next, [("login".to_owned(), 2)]);
}

#[test]
fn no_chain_crosses_a_gap_and_an_empty_store_has_none() {
    let tracker = history(vec![run("a x b"); 3]);
    assert_eq!(
        mine_chains(&tracker, &Filter::new().tool("a").tool("b"), 9)
            .unwrap()
            .chains,
        []
    );
    assert_eq!(
        mine_chains(&CoOccurrenceTracker::new(), &Filter::new(), 9).unwrap(),
        Patterns::default()
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn figures_agree_with_a_plain_search(
        sessions in prop::collection::vec("([a-c] ){1,12}", 1..12),
        top in 0..5usize,
    ) {
        let tracker = history(sessions.iter().map(|steps| run(steps)));
        let chains = |top| mine_chains(&tracker, &Filter::new(), top).unwrap().chains;
        let all = chains(usize::MAX);
        for chain in &all {
            let found = occurrences(&sessions, &chain.tools);
            let starts: u64 = occurrences(&sessions, &chain.tools[..1]).iter().sum();
            prop_assert_eq!(chain.count, found.iter().sum::<u64>());
            prop_assert_eq!(chain.sessions, found.iter().filter(|&&count| count > 0).count() as u64);
            prop_assert_eq!(chain.determinism, chain.count as f64 / starts as f64);
        }
        prop_assert_eq!(&chains(top), &all[..top.min(all.len())]);
    }
}

/// How often each session holds these one-letter tools in a row.
fn occurrences(sessions: &[String], tools: &[String]) -> Vec<u64> {
    let text = tools.join(" ");
    sessions
        .iter()
        .map(|steps| {
            (0..steps.len())
                .filter(|&at| steps[at..].starts_with(&text))
                .count() as u64
        })
        .collect()
}
