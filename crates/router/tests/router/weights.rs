//! The fitted weights that a store keeps.

use std::path::Path;

use toolcue::{Catalog, CoOccurrenceTracker, Limits, Router};
use toolcue_cooccur::internal::{history, read_cache, write_cache};

use crate::support::*;

fn open(catalog: Catalog, store: &Path) -> Router {
    builder(catalog, "auto").store(store).build().unwrap()
}

fn top_scores(router: &Router) -> Vec<(String, f32)> {
    scores(&route_within(
        router,
        "catch me up on my inbox",
        &["search_emails"],
        &Limits::tools(3),
    ))
}

/// Fits a store, and changes the line of its saved weights that begins with `output`.
fn store_with_saved_weights(change: impl Fn(&str) -> String) -> (tempfile::TempDir, Vec<(String, f32)>) {
    let store = tempfile::tempdir().unwrap();
    let tracker = CoOccurrenceTracker::open(store.path()).unwrap();
    tracker.learn(starter_sessions("train.jsonl")).unwrap();
    let fitted = top_scores(&open(starter_catalog(), store.path()));
    let files = (0..8).map(|number| format!("weights-{number}"));
    let (file, saved) = files
        .filter_map(|file| read_cache(&tracker, &file).map(|saved| (file, saved)))
        .next()
        .unwrap();
    let saved = String::from_utf8(saved).unwrap();
    let (start, output) = saved.split_at(saved.rfind("output").unwrap());
    let epoch = history(&tracker).epoch();
    write_cache(
        &tracker,
        epoch,
        &file,
        (start.to_owned() + &change(output)).as_bytes(),
    );
    (store, fitted)
}

/// No fit would give these, so a router that ranks by them has read them.
fn halved(line: &str) -> String {
    let halve = |cell: &str| {
        cell.parse::<f32>()
            .map_or(cell.to_owned(), |weight| (weight / 2.0).to_string())
    };
    line.split_whitespace().map(halve).collect::<Vec<_>>().join("\t") + "\n"
}

#[test]
fn saved_weights_are_read_at_the_start_and_when_the_catalog_arrives_later() {
    let (store, fitted) = store_with_saved_weights(halved);
    let from_the_file = top_scores(&open(starter_catalog(), store.path()));
    assert_ne!(from_the_file, fitted);

    // As the gateway does, whose servers list their tools after it has started.
    let router = open(Catalog::default(), store.path());
    router.set_catalog(starter_catalog());
    let before_loading = top_scores(&router);
    let mut replies = std::iter::repeat_with(|| top_scores(&router));
    let loaded = if before_loading == from_the_file {
        Some(before_loading)
    } else {
        replies.find(|now| *now != before_loading)
    };
    assert_eq!(loaded, Some(from_the_file));
}

#[test]
fn saved_weights_that_are_not_whole_are_fitted_again() {
    let damages: [fn(&str) -> String; 4] = [
        |_| String::new(),
        |line| line.replacen('\t', "\tx", 1),
        |line| line[..line.rfind('\t').unwrap()].to_owned(),
        |line| format!("{}\tNaN", &line[..line.rfind('\t').unwrap()]),
    ];
    for damage in damages {
        let (store, fitted) = store_with_saved_weights(damage);
        assert_eq!(top_scores(&open(starter_catalog(), store.path())), fitted);
    }
}

#[test]
fn a_long_history_teaches_what_small_words_ask_for_and_the_store_keeps_that() {
    let tools = || catalog(&[("a", "Moves money"), ("b", "Moves money")]);
    let store = tempfile::tempdir().unwrap();
    let tracker = CoOccurrenceTracker::open(store.path()).unwrap();
    // The two kinds of request differ only in stop words, which nothing else reads.
    let session = |number: usize| {
        let (word, tool) = [("to", "a"), ("from", "b")][number % 2];
        toolcue::Transcript::new([turn(&format!("money {word} account {}", number / 2), &[tool])])
            .named(number.to_string())
    };
    tracker.learn((0..1_000).map(session)).unwrap();
    let firsts = || {
        let router = open(tools(), store.path());
        ["money to savings", "money from savings"]
            .map(|request| scores(&route(&router, request, &[])).remove(0))
    };
    let fitted = firsts();
    assert_eq!([&*fitted[0].0, &*fitted[1].0], ["a", "b"]);
    assert!(fitted.iter().all(|(_, score)| *score > 0.7), "{fitted:?}");
    let is_saved = || (0..8).any(|number| read_cache(&tracker, &format!("requests-{number}")).is_some());
    assert!(is_saved());
    assert_eq!(firsts(), fitted);
    tracker.forget(&toolcue::Forget::session("0")).unwrap();
    assert!(!is_saved());
}
