//! Sessions, and catalogs that change while they run.

use std::ops::ControlFlow;

use toolcue::{Entry, Forget, Limits, Outcome, Placement, Tool};

use crate::support::*;

#[test]
fn tools_change_while_other_threads_route_and_record() {
    let router = router(office(), "auto");
    std::thread::scope(|scope| {
        scope.spawn(|| run(&router, 200, "inbox", &["search_emails", "extra_3"]));
        scope.spawn(|| {
            (0..300).for_each(|_| assert!(route(&router, "calendar", &[]).names().contains(&"create_event")))
        });
        for round in 0..60 {
            router.insert(Tool::new(
                &format!("extra_{}", round % 7),
                &format!("Does job{round}"),
            ));
            router.remove(&format!("extra_{}", (round + 3) % 7));
        }
    });
    assert_eq!(
        route(&router, "extra_3", &[]).hits()[0].tool().description(),
        "Does job59"
    );
}

#[test]
fn an_edited_catalog_scores_as_a_fresh_one() {
    let edited = router(office(), "0");
    edited.insert(Tool::new("send_email", "Post a letter from the inbox"));
    edited.insert(Tool::new("aardvark", "Eats messages"));
    assert_eq!(edited.remove("archive_emails").unwrap().name(), "archive_emails");
    let fresh = router(edited.catalog(), "0");
    for request in ["inbox messages", "archive", "someone", "send an email"] {
        assert_eq!(
            scores(&route(&edited, request, &[])),
            scores(&route(&fresh, request, &[]))
        );
    }
}

#[test]
fn a_router_picks_up_what_another_records_and_forgets() {
    let folder = tempfile::tempdir().unwrap();
    let [reader, writer] = ["auto", "0"].map(|weight| {
        builder(office(), weight)
            .store(folder.path().join("new"))
            .build()
            .unwrap()
    });
    run(&writer, 3, "go", &["git__status", "create_event"]);
    assert_eq!(route(&reader, "go", &["git__status"]).names()[0], "create_event");
    writer.tracker().forget(&Forget::tool("create_event")).unwrap();
    assert_eq!(
        score_of(&route(&reader, "go", &["git__status"]), "create_event"),
        0.0
    );
}

#[test]
fn a_search_reveals_tools_for_the_turn_and_its_call_is_a_miss() {
    let router = router(office(), "0");
    let (session, limits) = (router.session(), Limits::tools(1));
    session.ask("calendar");
    assert_eq!(session.route(&limits).unwrap().names(), ["create_event"]);
    session.record("create_event", Outcome::Ok).unwrap();
    assert_eq!(
        session.search("shorten", &limits).unwrap().names(),
        ["summarize_text"]
    );
    assert_eq!(
        session.route(&limits).unwrap().names(),
        ["summarize_text", "create_event"]
    );
    session.record("summarize_text", Outcome::Ok).unwrap();
    session.ask("calendar");
    assert_eq!(session.route(&limits).unwrap().names(), ["create_event"]);

    let mut placements = Vec::new();
    let collect = |entry| {
        if let Entry::Session(transcript) = entry {
            placements.extend(transcript.calls().map(|call| call.placement));
        }
        ControlFlow::Continue(())
    };
    router.tracker().for_each_entry(collect).unwrap();
    assert_eq!(placements, [Placement::Rank(1), Placement::Missed]);
}

#[test]
fn a_long_session_stays_small_and_keeps_its_last_call() {
    let router = router(office(), "1");
    let session = router.session();
    for _ in 0..500 {
        session.record("git__commit", Outcome::Ok).unwrap();
        session.record("git__status", Outcome::Ok).unwrap();
    }
    (0..100).for_each(|_| session.ask("and?"));
    assert!(session.transcript().turns.len() <= 16 && session.transcript().calls().count() <= 256);
    assert_eq!(session.route(&Limits::new()).unwrap().names(), ["git__commit"]);
}
