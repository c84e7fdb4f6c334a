//! Follow-ups, and the text around the calls.

use toolcue::{Catalog, Delivery, Limits, Router, Tool, Transcript, Turn};

use crate::support::*;

/// Large enough that no tool is among the first few by chance, and that routing pays.
fn shop() -> Catalog {
    let mut tools = catalog(&[
        ("find_order", "Looks up a purchase"),
        ("cancel_order", "Calls off a purchase"),
        ("print_label", "Makes a sticker for a parcel"),
        ("verify_address", "Checks a street and a postcode"),
        ("send_voucher", "Gives a customer a discount"),
        ("weigh_parcel", "Reads the scales"),
    ]);
    for number in 0..300 {
        tools.insert(Tool::new(&format!("a{number}"), &"Nothing to see. ".repeat(100)));
    }
    tools
}

#[track_caller]
fn assert_among_first(router: &Router, so_far: &Transcript, wanted: &str) {
    let shortlist = router.route(so_far, &Limits::tools(3)).unwrap();
    assert!(shortlist.names().contains(&wanted), "{:?}", scores(&shortlist));
}

fn accepted_offer() -> Transcript {
    let mut yes = Turn::new("sure, go ahead");
    yes.before = "It came late, and I am sorry about that. Would you like a voucher?".to_owned();
    Transcript::new([turn("where is my purchase?", &["find_order"]), yes])
}

fn pointing_result() -> Transcript {
    let mut asked = turn("get this one out of the door", &["!print_label"]);
    asked.calls[0].result = "Refused: verify the address first.".to_owned();
    Transcript::new([asked])
}

#[test]
fn a_bare_follow_up_keeps_the_tool_that_is_meant() {
    let router = router(shop(), "auto");
    for (earlier, request, wanted) in [
        (
            turn("get this one out of the door", &["!print_label"]),
            "once more",
            "print_label",
        ),
        (turn("cancel my order", &["find_order"]), "yes", "cancel_order"),
        (
            turn("how heavy is it?", &["weigh_parcel"]),
            "and the other one",
            "weigh_parcel",
        ),
    ] {
        assert_among_first(&router, &Transcript::new([earlier, Turn::new(request)]), wanted);
    }
}

#[test]
fn an_offer_a_plan_and_a_result_each_point_to_their_tool() {
    let router = router(shop(), "auto");
    assert_among_first(&router, &accepted_offer(), "send_voucher");
    assert_among_first(&router, &pointing_result(), "verify_address");
    let mut asked = turn("sort it out", &["find_order"]);
    asked.calls[0].said = "I will look it up, and then weigh the parcel.".to_owned();
    assert_among_first(&router, &Transcript::new([asked]), "weigh_parcel");
}

#[test]
fn a_fit_to_a_log_without_such_text_does_not_unlearn_it() {
    let router = router(shop(), "auto");
    for number in 0..40 {
        run(
            &router,
            1,
            &format!("cancel order {number}"),
            &["find_order", "cancel_order"],
        );
        run(
            &router,
            1,
            &format!("ship parcel {number}"),
            &["weigh_parcel", "print_label"],
        );
    }
    router.refit();
    let mut silent = accepted_offer();
    silent.turns[1].before.clear();
    let score = |so_far| {
        score_of(
            &router.route(so_far, &Limits::tools(100)).unwrap(),
            "send_voucher",
        )
    };
    let offered = accepted_offer();
    assert!(score(&offered) > score(&silent));
    let shortlist = router.route(&offered, &Limits::tools(5)).unwrap();
    assert!(
        shortlist.names().contains(&"send_voucher"),
        "{:?}",
        scores(&shortlist)
    );
}

#[test]
fn a_tool_that_the_system_prompt_names_is_preferred_unless_it_is_denied() {
    let mut tools = shop();
    // So large that a working set does not hold it on the off chance.
    tools.insert(Tool::new("verify_address", &"Checks a street. ".repeat(100)));
    let router = router(tools, "auto");
    let mut so_far = Transcript::new([Turn::new("look up a purchase")]);
    let limits = [Limits::tools(3), Limits::new().working_set(Delivery::List)];
    let is_listed = |so_far: &Transcript, limits: &Limits| {
        router
            .route(so_far, limits)
            .unwrap()
            .names()
            .contains(&"verify_address")
    };
    assert!(!limits.iter().any(|limits| is_listed(&so_far, limits)));
    so_far.system_prompt = "Always call `verify_address` before anything is shipped.".to_owned();
    for limits in limits {
        assert!(is_listed(&so_far, &limits));
        assert!(!is_listed(&so_far, &limits.deny("verify_address")));
    }
}

#[test]
fn none_of_it_is_stored() {
    let folder = tempfile::tempdir().unwrap();
    let router = builder(shop(), "auto").store(folder.path()).build().unwrap();
    let mut session = pointing_result();
    session.system_prompt = "Refused".to_owned();
    session.turns[0].before = "Refused".to_owned();
    session.turns[0].calls[0].said = "Refused".to_owned();
    router.tracker().learn([session]).unwrap();
    let log = std::fs::read(folder.path().join("events.log")).unwrap();
    let log = String::from_utf8_lossy(&log);
    assert!(log.contains("print_label") && !log.contains("Refused"));
}
