//! The layer behind the framework adapters. tests/python runs it inside the real frameworks.

use std::sync::{Arc, Barrier};

use proptest::prelude::*;
use toolcue::internal::{Adapter, AdapterOptions, Scope, ScopeStore, StepInput, ToolList};
use toolcue::{Catalog, CoOccurrenceTracker, Limits, Router, Signal, SignalResult, Tool, Transcript, Turn};

use crate::support::*;

fn adapter(router: Router, limits: Limits) -> Adapter {
    Adapter::new(router, limits, AdapterOptions::default()).unwrap()
}

fn list_of(adapter: &Adapter, tools: &[Tool]) -> Arc<ToolList> {
    let offered: Vec<_> = tools
        .iter()
        .map(|tool| adapter.tool(tool.clone(), None))
        .collect();
    adapter.tool_list(&offered, None)
}

fn shown(adapter: &Adapter, tools: &[Tool], scope: Scope, request: &str) -> Vec<String> {
    let messages = Transcript::new([Turn::new(request)]);
    let step = (adapter.session(None, None, scope)).step(&list_of(adapter, tools), StepInput::new(&messages));
    step.unwrap().send
}

#[test]
fn lists_that_differ_are_filters_over_one_catalog() {
    let router = router(Catalog::default(), "auto");
    let (adapter, office) = (adapter(router.clone(), Limits::tools(8)), office());
    for part in [&office.tools()[..5], &office.tools()[3..], &office.tools()[..2]] {
        let mut names = shown(
            &adapter,
            part,
            Scope::default(),
            "send the changed files to the inbox",
        );
        names.sort();
        assert!(
            !names.is_empty()
                && names
                    .iter()
                    .all(|name| part.iter().any(|tool| tool.name() == name))
        );
    }
    assert_eq!(router.catalog().tools(), office.tools());
}

struct Meeting(Barrier);

impl Signal for Meeting {
    fn name(&self) -> &str {
        "meeting"
    }

    fn scores(&self, _: &Transcript, _: &Catalog) -> SignalResult {
        self.0.wait();
        Ok(Vec::new())
    }
}

/// Each route waits inside for the others, so a lock around routing would hang this test.
#[test]
fn runs_with_other_tools_and_stores_route_at_the_same_time() {
    let router = builder(Catalog::default(), "auto").signal(Meeting(Barrier::new(3)));
    let adapter = adapter(router.build().unwrap(), Limits::tools(1));
    let own_store = ScopeStore::Tracker(CoOccurrenceTracker::new());
    let runs = [
        ("send", "Send a message", ScopeStore::Shared),
        ("send", "Send a parcel", ScopeStore::Shared),
        ("post", "Send a letter", own_store),
    ];
    std::thread::scope(|threads| {
        for (name, about, store) in runs {
            let (adapter, scope) = (
                &adapter,
                Scope {
                    store,
                    ..Scope::default()
                },
            );
            threads
                .spawn(move || assert_eq!(shown(adapter, &[Tool::new(name, about)], scope, "send"), [name]));
        }
    });
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Many patterns are looked up by name, and a single one is tried on every tool.
    #[test]
    fn many_patterns_filter_as_each_would_alone(
        tools in prop::collection::vec(("(mcp__)?([aA]_?b?__){0,2}[abB][_-]?[ab]?", prop::option::of("[aA]b?")), 1..8),
        patterns in prop::collection::vec("(mcp__|server:)?([aA]-?b?__)?[abB][_-]?[ab*]?", 4..10),
        denies in any::<bool>(),
    ) {
        let adapter = adapter(router(Catalog::default(), "0"), Limits::new());
        let offer = |(name, server): &(String, Option<String>)| adapter.tool(Tool::new(name, ""), server.clone());
        let list = adapter.tool_list(&tools.iter().map(offer).collect::<Vec<_>>(), None);
        let is_matched = |patterns: &[String], name: &String| {
            let scope = Scope {
                allow: (!denies).then(|| patterns.to_vec()),
                deny: if denies { patterns.to_vec() } else { Vec::new() },
                ..Scope::default()
            };
            adapter.session(None, None, scope).offer(&list).unwrap().contains(name) == denies
        };
        for (name, _) in &tools {
            let by_any = patterns.chunks(1).any(|one| is_matched(one, name));
            prop_assert_eq!(is_matched(&patterns, name), by_any, "{}", name);
        }
    }
}
