use std::path::PathBuf;

use toolcue::{
    Call, Catalog, Limits, Outcome, Router, RouterBuilder, Shortlist, Tool, Transcript, Turn, Weight,
};

pub(crate) fn catalog(tools: &[(&str, &str)]) -> Catalog {
    tools
        .iter()
        .map(|(name, description)| Tool::new(name, description))
        .collect()
}

pub(crate) fn office() -> Catalog {
    catalog(&[
        ("search_emails", "Find messages in the inbox"),
        ("archive_emails", "Move messages out of the inbox"),
        ("send_email", "Send a message to someone"),
        ("summarize_text", "Shorten a long passage"),
        ("create_event", "Put a meeting in the calendar"),
        ("git__status", "Show changed files"),
        ("git__commit", "Record changed files in the repository"),
        ("git__delete_branch", "Remove a branch from the repository"),
    ])
}

pub(crate) fn starter(file: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../datasets/starter", file]
        .iter()
        .collect()
}

pub(crate) fn starter_catalog() -> Catalog {
    Catalog::from_path(starter("tools.json")).unwrap()
}

pub(crate) fn starter_sessions(file: &str) -> Vec<Transcript> {
    let text = std::fs::read_to_string(starter(file)).unwrap();
    text.lines()
        .map(|line| toolcue_traces::parse_session(line).unwrap())
        .collect()
}

/// Counts a token for every four bytes, which spares a test the tokenizer's start-up.
pub(crate) fn builder(catalog: Catalog, weight: &str) -> RouterBuilder {
    let weight: Weight = weight.parse().unwrap();
    Router::builder(catalog)
        .co_occurrence_weight(weight)
        .token_counter(|text: &str| text.len() / 4)
}

pub(crate) fn router(catalog: Catalog, weight: &str) -> Router {
    builder(catalog, weight).build().unwrap()
}

/// A turn with these calls. A leading `!` marks one that failed, and `+` one made with the call before.
pub(crate) fn turn(request: &str, calls: &[&str]) -> Turn {
    Turn::new(request).with_calls(calls.iter().map(|name| match name.split_at(1) {
        ("!", tool) => Call::new(tool, Outcome::Failed),
        ("+", tool) => Call::from(tool).together(),
        _ => Call::from(*name),
    }))
}

pub(crate) fn run(router: &Router, times: usize, request: &str, calls: &[&str]) {
    for _ in 0..times {
        let session = router.session();
        session.ask(request);
        turn(request, calls)
            .calls
            .into_iter()
            .for_each(|call| session.record_call(call).unwrap());
    }
}

pub(crate) fn route_within(router: &Router, request: &str, calls: &[&str], limits: &Limits) -> Shortlist {
    router
        .route(&Transcript::new([turn(request, calls)]), limits)
        .unwrap()
}

pub(crate) fn route(router: &Router, request: &str, calls: &[&str]) -> Shortlist {
    route_within(router, request, calls, &Limits::tools(100))
}

pub(crate) fn scores(shortlist: &Shortlist) -> Vec<(String, f32)> {
    shortlist
        .hits()
        .iter()
        .map(|hit| (hit.name().to_owned(), hit.score()))
        .collect()
}

pub(crate) fn score_of(shortlist: &Shortlist, name: &str) -> f32 {
    shortlist
        .hits()
        .iter()
        .find(|hit| hit.name() == name)
        .map_or(0.0, |hit| hit.score())
}

#[track_caller]
pub(crate) fn assert_close(found: f32, wanted: f32) {
    assert!((found - wanted).abs() < 1e-5, "{found} is not {wanted}");
}
