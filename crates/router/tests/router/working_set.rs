//! The working set: what it holds, and when it changes.

use proptest::prelude::*;
use toolcue::{
    Catalog, Delivery, Error, Limits, Outcome, Prices, Provider, Router, Settings, Shortlist, Tool,
    Transcript,
};

use crate::support::*;

const NONE: &[&str] = &[];
const SERVERS: [&str; 12] = [
    "invoice",
    "calendar",
    "kiln",
    "orchard",
    "telescope",
    "ferry",
    "piano",
    "vaccine",
    "glacier",
    "bakery",
    "canoe",
    "lantern",
];
const VERBS: [&str; 5] = ["list", "create", "delete", "export", "archive"];
const PARTS: [&str; 5] = ["record", "note", "label", "owner", "plan"];

/// 300 tools of about 300 tokens each. `joint` stands between a server's name and a tool's.
fn large_catalog(joint: &str) -> Catalog {
    let mut tools = Vec::new();
    for server in SERVERS {
        for (verb, part) in VERBS.into_iter().flat_map(|verb| PARTS.map(|part| (verb, part))) {
            let description = format!("{verb} a {part} of the {server}.{}", " .".repeat(550));
            tools.push(Tool::new(&format!("{server}{joint}{verb}_{part}"), &description));
        }
    }
    Catalog::new(tools)
}

fn large() -> Router {
    router(large_catalog("__"), "0")
}

fn list() -> Limits {
    Limits::new().working_set(Delivery::List)
}

fn names(shortlist: &Shortlist) -> Vec<String> {
    shortlist.names().into_iter().map(str::to_owned).collect()
}

fn first(router: &Router, request: &str, limits: &Limits) -> Vec<String> {
    names(&route_within(router, request, &[], limits))
}

fn next(router: &Router, limits: &Limits, calls: &[&str], shown: &[String], found: &[&str]) -> Shortlist {
    router
        .route_from(
            &Transcript::new([turn("export the invoice record", calls)]),
            limits,
            shown,
            found,
        )
        .unwrap()
}

fn has(list: &[String], name: &str) -> bool {
    list.iter().any(|listed| listed == name)
}

fn count_of(list: &[String], server: &str) -> usize {
    list.iter().filter(|name| name.starts_with(server)).count()
}

#[test]
fn with_no_history_it_holds_what_the_request_points_to_with_or_without_server_names() {
    for joint in ["__", "-"] {
        let held = first(
            &router(large_catalog(joint), "0"),
            "export the invoice record",
            &list(),
        );
        assert!(has(&held, &format!("invoice{joint}export_record")), "{held:?}");
        assert!(
            count_of(&held, "invoice") > 2 * count_of(&held, "canoe") && held.len() < 150,
            "{held:?}"
        );
    }
}

#[test]
fn with_no_history_the_clear_match_of_a_few_words_is_likely() {
    let router = router(large_catalog("__"), "0");
    for (request, tool) in [
        ("export invoice record", "invoice__export_record"),
        ("archive a kiln plan", "kiln__archive_plan"),
        ("list ferry owners", "ferry__list_owner"),
    ] {
        let held = route_within(&router, request, &[], &list());
        let hit = held.hits().iter().find(|hit| hit.name() == tool).unwrap();
        assert!(hit.score() > 0.3, "{request}: {}", hit.score());
    }
}

#[test]
fn a_score_is_the_forecast_probability_however_well_the_words_match() {
    let request = "export the invoice record, and then call kiln__archive_plan";
    let held = route_within(&large(), request, &[], &list());
    let named = held.hits().iter().find(|hit| hit.name() == "kiln__archive_plan");
    assert!(named.unwrap().score() >= 0.5, "{named:?}");
}

#[test]
fn a_small_catalog_is_sent_whole_and_in_one_order() {
    let router = router(office(), "auto");
    let shortlist = route_within(&router, "commit", &[], &list());
    assert!(
        shortlist.sends_everything() && !route_within(&large(), "commit", &[], &list()).sends_everything()
    );
    assert!(
        shortlist.hits()[0]
            .explanation()
            .to_string()
            .contains("too small to be worth routing")
    );
    assert_eq!(names(&shortlist), first(&router, "send mail", &list()));
    assert_eq!(shortlist.hits().len(), office().len());
}

#[test]
fn a_list_stays_as_it_is_until_a_search_finds_something_new() {
    let router = large();
    let held = first(&router, "export the invoice record", &list());
    let calls = ["invoice__list_record", "invoice__export_record"];
    for found in [NONE, &["invoice__export_record"]] {
        let same = next(&router, &list(), &calls, &held, found);
        assert_eq!(
            (names(&same), same.added().len(), same.evicted()),
            (held.clone(), 0, false)
        );
    }
    let changed = names(&next(&router, &list(), &calls, &held, &["canoe__create_plan"]));
    assert!(!has(&held, "canoe__create_plan") && has(&changed, "canoe__create_plan"));
    assert!(
        count_of(&changed, "canoe") > count_of(&held, "canoe") + 1,
        "not topped up: {changed:?}"
    );
}

#[test]
fn a_new_request_changes_the_list_when_that_pays_for_the_cache() {
    let router = large();
    let held = first(&router, "export the invoice record", &list());
    let turns = [
        turn("export the invoice record", &["invoice__export_record"]),
        turn("create a canoe plan", &[]),
    ];
    let changed = names(
        &router
            .route_from(&Transcript::new(turns), &list(), &held, NONE)
            .unwrap(),
    );
    assert!(!has(&held, "canoe__create_plan") && has(&changed, "canoe__create_plan"));
}

#[test]
fn inline_delivery_only_adds_and_gives_each_providers_form() {
    let router = large();
    for (provider, kind) in [
        (Provider::Anthropic, "tool_addition"),
        (Provider::OpenAiResponses, "function"),
    ] {
        let limits = Limits::new().working_set(Delivery::Inline).provider(provider);
        let start = route_within(&router, "export the invoice record", &[], &limits);
        let (held, tools) = (names(&start), start.deferred_tools().unwrap());
        assert_eq!(
            tools.iter().filter(|tool| tool["defer_loading"] == true).count(),
            300 - held.len()
        );
        assert_eq!(tools[0]["name"], held[0]);

        let grown = next(&router, &limits, &["canoe__create_plan"], &held, NONE);
        assert!(names(&grown).starts_with(&held) && !grown.evicted() && !grown.added().is_empty());
        let item = grown.reveal(None).unwrap();
        let additions = item.get("content").unwrap_or(&item["tools"]).as_array().unwrap();
        assert_eq!(
            (additions.len(), additions[0]["type"].as_str()),
            (grown.added().len(), Some(kind))
        );
    }
}

#[test]
fn with_no_cache_discount_the_list_follows_the_calls_and_drops_what_is_not_needed() {
    let mut prices = Prices::default();
    (prices.cached, prices.fresh) = (Some(1.0), Some(1.0));
    let (router, limits) = (large(), list().prices(prices));
    let held = first(&router, "export the invoice record", &limits);
    assert!(held.len() < first(&router, "export the invoice record", &list()).len());
    let with_junk = [held, vec!["piano__delete_owner".to_owned()]].concat();
    let now = next(&router, &limits, &["invoice__export_record"], &with_junk, NONE);
    assert!(now.evicted() && !has(&names(&now), "piano__delete_owner"));
}

#[test]
fn a_dearer_miss_holds_more_and_the_settings_file_sets_it() {
    let held = |miss: u32| {
        let settings: Settings = format!("[prices]\nmiss = {miss}\n[profiles.a]\nworking_set = \"list\"")
            .parse()
            .unwrap();
        first(
            &large(),
            "export the invoice record",
            &settings.profile("a").unwrap(),
        )
        .len()
    };
    assert!(held(0) < held(20_000) && held(20_000) < held(60_000));
    let refusal = "[prices]\ncached = 2\nfresh = 1"
        .parse::<Settings>()
        .unwrap_err()
        .to_string();
    assert!(
        refusal.contains("prices.cached: must be at most prices.fresh"),
        "{refusal}"
    );
}

#[test]
fn much_used_tools_come_first_in_every_conversation_and_similar_tasks_bring_theirs() {
    let router = large();
    for at in 0..60 {
        let server = SERVERS[at % 6];
        let request = format!(
            "job{at} of the {} kind",
            ["red", "green", "blue", "pink", "grey", "teal"][at % 6]
        );
        run(
            &router,
            1,
            &request,
            &["lantern__list_note", &format!("{server}__archive_owner")],
        );
    }
    run(&router, 3, "polish the silverware", &["glacier__export_label"]);
    let mut prices = Prices::default();
    prices.miss = 20_000.0;
    let limits = list().prices(prices);
    let [one, other] =
        ["polish all silverware", "create a canoe plan"].map(|request| first(&router, request, &limits));
    assert_eq!(one[0], "lantern__list_note");
    assert_eq!(one[..7], other[..7]);
    assert!(has(&one, "glacier__export_label"));
}

#[test]
fn a_task_counts_once_however_often_it_is_run() {
    let scores_after = |runs: usize| {
        let router = large();
        toolcue::internal::pause_refits(&router);
        first(&router, "start", &list());
        run(&router, runs, "polish the silverware", &["glacier__export_label"]);
        scores(&route_within(&router, "export the invoice record", &[], &list()))
    };
    assert_eq!(scores_after(1), scores_after(200));
    assert_ne!(scores_after(1), scores_after(0));
}

#[test]
fn a_session_gets_the_lists_of_a_caller_who_keeps_the_state() {
    let (router, plain) = (large(), large());
    let session = router.session();
    session.ask("export the invoice record");
    let held = names(&session.route(&list()).unwrap());
    session.record("invoice__list_record", Outcome::Ok).unwrap();
    assert_eq!(names(&session.route(&list()).unwrap()), held);
    let found = session.search("create a canoe plan", &list()).unwrap();
    let wanted = next(&plain, &list(), &["invoice__list_record"], &held, &found.names());
    assert_eq!(scores(&session.route(&list()).unwrap()), scores(&wanted));
    assert_eq!(names(&session.route(&list()).unwrap()), names(&wanted));
}

#[test]
fn a_running_router_and_a_fresh_one_hold_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let open = || {
        builder(large_catalog("__"), "0")
            .store(folder.path())
            .build()
            .unwrap()
    };
    let running = open();
    for at in 0..80 {
        let request = format!("job{} for the {}", at % 30, SERVERS[at % 5]);
        run(
            &running,
            1,
            &request,
            &[
                &format!("{}__list_{}", SERVERS[at % 5], PARTS[at % 3]),
                "kiln__create_note",
            ],
        );
        first(&running, &request, &list());
    }
    running.refit();
    let held = |router: &Router| scores(&route_within(router, "job3 for the orchard", &[], &list()));
    assert_eq!(held(&running), held(&open()));
}

#[test]
fn openai_gets_no_more_tools_than_it_takes() {
    let tiny = router((0..200).map(|at| Tool::new(&format!("t{at}"), "")).collect(), "0");
    assert_eq!(first(&tiny, "go", &list()).len(), 200);
    let mut prices = Prices::default();
    prices.miss = 1e9;
    assert_eq!(
        first(
            &tiny,
            "go",
            &list().provider(Provider::OpenAi).pin("t7").prices(prices)
        )
        .len(),
        127
    );
}

#[test]
fn limits_for_a_single_step_are_refused() {
    for limits in [
        list().floor(0.5),
        list().distinct(true),
        list().tokens(9).share("*", 0.5),
    ] {
        let error = large().route(&Transcript::default(), &limits).unwrap_err();
        assert!(
            matches!(error, Error::Setting { .. }) && error.to_string().contains("working set"),
            "{error}"
        );
    }
}

#[test]
fn pins_filters_and_budgets_hold_whatever_was_shown_and_found() {
    let router = large();
    let all: Vec<String> = router
        .catalog()
        .tools()
        .iter()
        .map(|tool| tool.name().to_owned())
        .collect();
    let some = |most| {
        prop::collection::vec(
            prop::sample::select([all.clone(), vec!["gone".to_owned(); 20]].concat()),
            0..most,
        )
    };
    let cases = (
        some(60),
        some(4),
        some(5),
        2_000..30_000_usize,
        4..80_usize,
        any::<bool>(),
    );
    let algorithm = proptest::test_runner::RngAlgorithm::ChaCha;
    let rng = proptest::test_runner::TestRng::deterministic_rng(algorithm);
    let mut runner = proptest::test_runner::TestRunner::new_with_rng(ProptestConfig::with_cases(150), rng);
    let property =
        |(shown, found, calls, budget, k, is_inline): (Vec<String>, Vec<String>, Vec<String>, _, _, bool)| {
            let delivery = if is_inline {
                Delivery::Inline
            } else {
                Delivery::List
            };
            let limits = Limits::tools(k)
                .working_set(delivery)
                .tokens(budget)
                .pin("piano__list_note")
                .deny("*delete*");
            let so_far = Transcript::new([turn("export the invoice record", &[]).with_calls(calls)]);
            let shortlist = router.route_from(&so_far, &limits, &shown, &found).unwrap();
            let held = names(&shortlist);
            assert!(
                held[0] == "piano__list_note" && held.len() <= k + 1 && shortlist.tokens().unwrap() <= budget
            );
            assert!(
                held.iter()
                    .enumerate()
                    .all(|(at, name)| !name.contains("delete") && !has(&held[..at], name))
            );
            assert!(
                found
                    .iter()
                    .all(|name| has(&held, name) || name == "gone" || name.contains("delete"))
            );
            let kept = &held[..held.len() - shortlist.added().len()];
            assert!(kept.iter().all(|name| has(&shown, name)));
            assert_eq!(shortlist.evicted(), !held.starts_with(&shown));
            Ok(())
        };
    runner.run(&cases, property).unwrap();
}
