//! Why a tool is not listed.

use toolcue::{Catalog, Delivery, Limits, Tool, Transcript, Turn};

use crate::support::*;

fn post_office() -> Catalog {
    let mut tools = catalog(&[
        ("weigh_parcel", "Reads the scales"),
        ("track_parcel", "Says where it is"),
        ("sell_stamp", "Takes the postage"),
    ]);
    tools.insert(Tool::new("insure_parcel", &"Covers a loss. ".repeat(1_000)));
    for number in 0..300 {
        tools.insert(Tool::new(&format!("a{number}"), &"Nothing to see. ".repeat(100)));
    }
    tools
}

#[test]
fn each_filter_and_limit_is_named() {
    let (router, so_far) = (
        router(post_office(), "0"),
        Transcript::new([Turn::new("weigh a parcel")]),
    );
    let why = |limits: Limits, name| router.route(&so_far, &limits).unwrap().why_not(name);
    assert_eq!(why(Limits::tools(1), "weigh_parcel"), None);
    for (limits, name, wanted) in [
        (
            Limits::tools(1),
            "track_parcel",
            "the list was full down to 1.0000",
        ),
        (Limits::tools(5), "sell_stamp", "neither words nor history"),
        (
            Limits::tools(5),
            "weigh_parcle",
            "no such tool; did you mean \"weigh_parcel\"?",
        ),
        (
            Limits::tools(5).deny("a*").deny("track_*"),
            "track_parcel",
            "deny has \"track_*\"",
        ),
        (
            Limits::tools(5).allow(["weigh_*"]),
            "track_parcel",
            "allow has no pattern",
        ),
        (Limits::tools(5).floor(0.9), "track_parcel", "the floor is 0.9000"),
        (Limits::tools(5).tokens(200), "insure_parcel", "were left"),
    ] {
        let reason = why(limits, name).unwrap();
        assert!(reason.contains(wanted), "{name}: {reason}");
    }
}

#[test]
fn a_session_gives_the_probability_and_the_threshold_even_where_it_kept_its_list() {
    let (session, limits) = (
        router(post_office(), "auto").session(),
        Limits::new().working_set(Delivery::List),
    );
    session.ask("weigh a parcel");
    let first = session.route(&limits).unwrap();
    session.record("weigh_parcel", toolcue::Outcome::Ok).unwrap();
    let kept = session.route(&limits).unwrap();
    assert!(kept.why_not("a99").unwrap().contains("kept the previous list"));
    assert_eq!(session.why_not("weigh_parcel", &limits).unwrap(), None);
    for reason in [first.why_not("a99"), session.why_not("a99", &limits).unwrap()].map(Option::unwrap) {
        let numbers = Vec::from_iter(
            reason
                .split([' ', ','])
                .filter_map(|word| word.parse::<f32>().ok()),
        );
        let [probability, tokens, threshold] = numbers[..] else {
            panic!("{reason}")
        };
        assert!(probability < threshold && tokens > 300.0, "{reason}");
    }
    assert_eq!(session.route(&limits).unwrap().names(), first.names());
}
