//! The layer behind the framework adapters. tests/python runs it inside the real frameworks.

use std::sync::{Arc, Barrier};

use proptest::prelude::*;
use toolcue::{
    Adapter, AdapterOptions, Delivery, OfferedTool, Outcome, Scope, ScopeStore, StepInput, ToolList,
};
use toolcue::{Catalog, CoOccurrenceTracker, Limits, Router, Signal, SignalResult, Tool, Transcript, Turn};

use crate::support::*;

fn adapter(router: Router, limits: Limits) -> Adapter {
    Adapter::new(&router, limits, AdapterOptions::default()).unwrap()
}

fn list_of(adapter: &Adapter, tools: &[Tool]) -> Arc<ToolList> {
    let offered: Vec<_> = tools
        .iter()
        .map(|tool| OfferedTool::new(tool.clone(), None))
        .collect();
    adapter.tool_list(&offered, None)
}

fn shown(adapter: &Adapter, tools: &[Tool], scope: Scope, request: &str) -> Vec<String> {
    let messages = Transcript::new([Turn::new(request)]);
    let (session, tools) = (adapter.session(None, None, scope), list_of(adapter, tools));
    let step = session.step(
        StepInput {
            tools: Some(&tools),
            ..StepInput::new(&messages)
        },
        &session.limits(),
    );
    step.unwrap().send
}

#[test]
fn a_list_ranks_as_if_there_were_no_other() {
    let new = || adapter(router(Catalog::default(), "auto"), Limits::tools(8));
    let (shared, office) = (new(), office());
    for part in [&office.tools()[..5], &office.tools()[3..], &office.tools()[..2]] {
        let scores = |adapter: &Adapter| {
            let session = adapter.session(None, None, Scope::default());
            session.offer(&list_of(adapter, part)).unwrap();
            session.ask("send the changed files to the inbox");
            scores(&session.route(&session.limits()).unwrap())
        };
        assert_eq!(scores(&shared), scores(&new()));
    }
}

#[test]
fn a_conversation_keeps_its_pairs_when_its_store_makes_room_for_another() {
    let (folder, options) = (
        tempfile::tempdir().unwrap(),
        AdapterOptions {
            max_stores: 1,
            ..AdapterOptions::default()
        },
    );
    let adapter = Adapter::new(&router(office(), "auto"), Limits::new(), options).unwrap();
    let stores = ["ann", "bob"].map(|tenant| folder.path().join(tenant));
    for tool in ["search_emails", "send_email"] {
        for store in &stores {
            let scope = Scope {
                store: ScopeStore::Folder(store.clone()),
                ..Scope::default()
            };
            adapter
                .session(Some("thread"), None, scope)
                .record(tool, Outcome::Ok)
                .unwrap();
        }
    }
    for store in stores {
        assert_eq!(
            CoOccurrenceTracker::open(store)
                .unwrap()
                .score("search_emails", "send_email"),
            1.0
        );
    }
}

#[test]
fn its_router_routes_before_the_first_step() {
    let router = router(Catalog::default(), "auto");
    adapter(router.clone(), Limits::new()).set_catalog(&office());
    let asked = Transcript::new([Turn::new("inbox")]);
    assert_eq!(
        router.route(&asked, &Limits::tools(1)).unwrap().names(),
        ["search_emails"]
    );
}

#[test]
fn another_worker_lists_all_that_the_searches_of_a_step_promised() {
    let about = "查找一张发票并返回它的全部内容。".repeat(20);
    let kinds = ["invoice", "parcel"].map(|kind| (0..5).map(move |at| format!("{kind}_{at}")));
    let tools: Catalog = kinds
        .into_iter()
        .flatten()
        .map(|name| Tool::new(&name, &about))
        .collect();
    let open =
        || adapter(router(tools.clone(), "auto"), Limits::tools(0)).session(None, None, Scope::default());
    let (first, limits) = (open(), Limits::tools(0));
    first
        .step(StepInput::new(&Transcript::new([Turn::new("hello")])), &limits)
        .unwrap();
    let mut states = vec![first.state().unwrap()];

    // Each search runs in a worker of its own, which knows nothing of the other.
    let (messages, mut promised) = (Transcript::new([turn("hello", &["search_tools"])]), Vec::new());
    for query in ["invoice", "parcel"] {
        let worker = open();
        worker
            .resume_calls(
                StepInput {
                    states: &states[..1],
                    ..StepInput::new(&messages)
                },
                &limits,
            )
            .unwrap();
        promised.extend(
            worker
                .search(query, &limits)
                .unwrap()
                .names()
                .into_iter()
                .map(str::to_owned),
        );
        states.extend(worker.state());
    }
    let mut listed = open()
        .step(
            StepInput {
                states: &states,
                ..StepInput::new(&messages)
            },
            &limits,
        )
        .unwrap()
        .send;
    listed.sort();
    promised.sort();
    assert_eq!((promised.len(), &listed), (10, &promised));
}

#[test]
fn a_tool_may_run_under_a_providers_spelling_and_no_other() {
    let tools = catalog(&[
        ("notes.add", "Add a note"),
        ("git__status", "Show changes"),
        ("notes.erase", "Erase"),
    ]);
    let session = adapter(router(tools.clone(), "0"), Limits::new().deny("*erase")).session(
        None,
        None,
        Scope::default(),
    );
    let may_run = |name: &str| session.refusal(name, &Limits::new()).unwrap().is_none();
    let respelt = |name| {
        tools
            .get(name)
            .unwrap()
            .name_for(toolcue::Provider::OpenAi)
            .into_owned()
    };
    assert!(respelt("notes.add") != "notes.add" && may_run(&respelt("notes.add")) && may_run("notes.add"));
    assert!(!may_run(&respelt("notes.erase")) && !may_run("other__status") && !may_run("status"));
}

#[test]
fn an_audit_of_its_store_suggests_a_rename() {
    let (folder, about) = (
        tempfile::tempdir().unwrap(),
        "Refund a paid order to the customer's card",
    );
    let open = |tools| builder(tools, "auto").store(folder.path()).build().unwrap();
    let adapter = adapter(
        open(Catalog::default()),
        Limits::new().working_set(Delivery::List),
    );
    adapter.set_catalog(&catalog(&[
        ("give_back", about),
        ("weather", "Tell the forecast"),
    ]));
    let session = adapter.session(None, None, Scope::default());
    session
        .step(
            StepInput::new(&Transcript::new([Turn::new("hello")])),
            &session.limits(),
        )
        .unwrap();
    session.record("give_back", Outcome::Ok).unwrap();

    let later = open(catalog(&[("reimburse", about), ("weather", "Tell the forecast")]));
    let flags = later
        .audit(&Limits::new())
        .unwrap()
        .tools
        .into_iter()
        .flat_map(|row| row.flags);
    assert!(flags.collect::<String>().contains("give_back"));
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
        let offer = |(name, server): &(String, Option<String>)| OfferedTool::new(Tool::new(name, ""), server.clone());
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
