use serde_json::json;
use toolcue::{Limits, Provider, Session, Shortlist, Tool};

use crate::support::*;

fn ask(session: &mut Session, request: &str, limits: &Limits) -> Shortlist {
    session.ask(request);
    session.route(limits).unwrap()
}

#[test]
fn new_tools_are_appended_until_the_list_must_start_afresh() {
    let (mut session, limits) = (
        router(office(), "0").session(),
        Limits::tools(1).stable(true).pin("git__status"),
    );
    let lists = ["calendar", "shorten", "calendar", "branch", "someone"]
        .map(|request| ask(&mut session, request, &limits));
    assert_eq!(
        lists[4].names(),
        [
            "git__status",
            "create_event",
            "summarize_text",
            "git__delete_branch",
            "send_email"
        ]
    );
    assert_eq!(lists.each_ref().map(|list| list.added().len()), [2, 1, 0, 1, 1]);
    assert!(!lists.iter().any(Shortlist::evicted));
    let afresh = ask(&mut session, "archive", &limits);
    assert_eq!(
        (afresh.names(), afresh.evicted()),
        (vec!["git__status", "archive_emails"], true)
    );
}

#[test]
fn a_shown_tool_that_changes_or_is_denied_does_not_linger() {
    let router = router(office(), "0");
    let (mut session, limits) = (router.session(), Limits::tools(1).stable(true));
    ask(&mut session, "calendar", &limits);
    assert_eq!(
        ask(&mut session, "shorten", &limits.clone().deny("create_*")).names(),
        ["summarize_text"]
    );
    router.insert(Tool::new("summarize_text", "Reworded"));
    assert_eq!(
        ask(&mut session, "branch", &limits).names(),
        ["git__delete_branch"]
    );
}

#[test]
fn a_deferred_tool_has_no_cache_breakpoint() {
    let definition = json!({"name": "a", "input_schema": {}, "cache_control": {"type": "ephemeral"}});
    let router = router(toolcue::Catalog::from_value(&definition).unwrap(), "0");
    let tools = router
        .deferred_tools(&Limits::default().provider(Provider::Anthropic))
        .unwrap();
    assert_eq!(
        (tools[0].get("cache_control"), &tools[0]["defer_loading"]),
        (None, &json!(true))
    );
}

#[test]
fn deferred_tools_are_revealed_in_each_providers_form() {
    let router = router(office(), "0");
    let limits = Limits::tools(1).pin("send_email").deny("git__*").stable(true);
    let anthropic = limits.clone().provider(Provider::Anthropic);
    let tools = router.deferred_tools(&anthropic).unwrap();
    assert_eq!(
        Vec::from_iter(tools.iter().map(|tool| tool["defer_loading"] == true)),
        [false, true, true, true, true]
    );

    let mut session = router.session();
    ask(&mut session, "calendar", &anthropic);
    let reference = json!({"type": "tool_reference", "tool_name": "summarize_text"});
    let revealed = ask(&mut session, "shorten", &anthropic)
        .reveal(Some("c1"))
        .unwrap();
    assert_eq!(
        revealed,
        json!({"type": "tool_result", "tool_use_id": "c1", "content": [reference]})
    );

    let openai = ask(
        &mut router.session(),
        "calendar",
        &limits.clone().provider(Provider::OpenAiResponses),
    );
    let item = openai.reveal(None).unwrap();
    assert_eq!(
        [&item["type"], &item["role"], &item["tools"][0]["name"]],
        ["additional_tools", "developer", "create_event"]
    );
    assert_eq!(openai.reveal(Some("c2")).unwrap()["type"], "tool_search_output");
    assert!(
        router
            .deferred_tools(&limits)
            .unwrap_err()
            .to_string()
            .contains("mcp has no deferred loading")
    );
}

#[test]
fn with_a_budget_and_no_k_it_lists_as_many_as_fit() {
    let router = router(
        (0..12)
            .map(|at| toolcue::Tool::new(&format!("saw{at}"), "Cut wood"))
            .collect(),
        "0",
    );
    let mut session = router.session();
    session.ask("cut wood");
    assert_eq!(
        session
            .route(&Limits::new().tokens(10_000).stable(true))
            .unwrap()
            .hits()
            .len(),
        12
    );
}
