//! Single features' values, worked out by hand, and that fitting sees what routing saw.

use std::sync::Arc;

use toolcue_cooccur::internal::{Episode, history};

use crate::model::loss::Choice;
use crate::model::matrix::FeatureMatrix;
use crate::model::replay::Replay;
use crate::rank::next_call::examples::NextCallExamples;
use crate::rank::next_call::features::LAYOUTS;
use crate::snapshot::name_map::names_from;
use crate::{Call, Catalog, Limits, Outcome, Router, Shortlist, Tool, Transcript, Turn, Weight};

fn router() -> Router {
    let tools = [
        ("find_order", "Look up a purchase"),
        ("refund_order", "Give the money back"),
        ("send_mail", "Write to a customer"),
        ("print_label", "Make a sticker for a parcel"),
        ("weigh_parcel", "Read the scales"),
    ];
    let catalog: Catalog = tools
        .iter()
        .map(|(name, description)| Tool::new(name, description))
        .collect();
    let router = Router::builder(catalog)
        .co_occurrence_weight(Weight::Auto)
        .build()
        .unwrap();
    crate::internal::pause_refits(&router);
    router
}

/// A leading `!` marks a call that failed, and `+` one made with the call before.
fn turn(request: &str, calls: &[&str]) -> Turn {
    Turn::new(request).with_calls(calls.iter().map(|name| match name.split_at(1) {
        ("!", tool) => Call::new(tool, Outcome::Failed),
        ("+", tool) => Call::from(tool).together(),
        _ => Call::from(*name),
    }))
}

fn run(router: &Router, times: usize, request: &str, calls: &[&str]) {
    for _ in 0..times {
        let session = router.session();
        session.ask(request);
        turn(request, calls)
            .calls
            .into_iter()
            .for_each(|call| session.record_call(call).unwrap());
    }
}

fn features(shortlist: &Shortlist) -> FeatureMatrix {
    shortlist.evidence.prediction().unwrap().features.clone()
}

#[track_caller]
fn assert_values(router: &Router, turns: &[Turn], wanted: &[(&str, &str, f32)]) {
    let matrix = features(
        &router
            .route(&Transcript::new(turns.to_vec()), &Limits::new())
            .unwrap(),
    );
    for &(tool, feature, wanted) in wanted {
        let (_, row) = matrix
            .row_of(router.0.snapshot().index.position(tool).unwrap())
            .unwrap();
        let found = row[LAYOUTS
            .get(false)
            .names()
            .position(|name| name == feature)
            .unwrap()];
        assert!(
            (found - wanted).abs() < 1e-5,
            "{feature} of {tool} is {found}, not {wanted}"
        );
    }
}

#[test]
fn text_features_rank_the_matches_and_share_out_the_name() {
    let wanted = [
        ("refund_order", "text.relative", 1.0),
        ("refund_order", "text.rank", 1.0),
        ("find_order", "text.rank", 2.0 / 3.0),
        ("refund_order", "likeness.name_asked", 1.0),
        ("find_order", "likeness.looks_up", 1.0),
        ("refund_order", "likeness.looks_up", 0.0),
    ];
    assert_values(&router(), &[turn("refund that order", &[])], &wanted);
}

#[test]
fn a_request_stays_open_until_a_call_succeeds() {
    let asked = |calls| [turn("print a sticker", calls), turn("and the money", &[])];
    assert_values(
        &router(),
        &asked(&["!print_label"]),
        &[("print_label", "earlier_text.open", 1.0)],
    );
    assert_values(
        &router(),
        &asked(&["print_label"]),
        &[("print_label", "earlier_text.open", 0.0)],
    );
}

#[test]
fn a_call_serves_its_words_and_moves_the_reading_on() {
    let after = |calls| [turn("weigh, then mail", calls)];
    assert_values(
        &router(),
        &after(&[]),
        &[("weigh_parcel", "progress.earliest", 1.0)],
    );
    let wanted = [
        ("weigh_parcel", "progress.earliest", 0.0),
        ("send_mail", "progress.earliest", 1.0),
    ];
    assert_values(&router(), &after(&["weigh_parcel"]), &wanted);
}

#[test]
fn repeats_count_this_sessions_successful_calls() {
    let turns = [
        turn("first", &["send_mail"]),
        turn("next", &["find_order", "find_order", "!send_mail"]),
    ];
    let wanted = [
        ("find_order", "repeats.last", 1.0),
        ("find_order", "repeats.in_turn", 2.0 / 2.5),
        ("send_mail", "repeats.in_turn", 0.0),
        ("send_mail", "repeats.before_turn", 1.0 / 1.5),
        ("send_mail", "setting.calls_in_turn", 2.0 / 5.0),
    ];
    assert_values(&router(), &turns, &wanted);
}

#[test]
fn history_features_are_smoothed_shares() {
    let router = router();
    run(&router, 3, "unhappy buyer", &["find_order", "refund_order"]);
    run(&router, 1, "unhappy buyer", &["find_order", "send_mail"]);
    let wanted = [
        ("refund_order", "follows.last", (3.0_f32 / 5.0).sqrt()),
        ("send_mail", "follows.last", (1.0_f32 / 5.0).sqrt()),
        ("refund_order", "popularity.share", (3.0_f32 / 9.0).sqrt()),
        ("refund_order", "popularity.well_known", 3.0 / 9.0),
        ("find_order", "similar_requests.called", 1.0),
    ];
    assert_values(&router, &[turn("unhappy buyer", &["find_order"])], &wanted);
}

#[test]
fn a_replayed_step_has_the_features_that_it_had_live() {
    let router = router();
    run(
        &router,
        3,
        "unhappy buyer",
        &["find_order", "refund_order", "send_mail"],
    );
    run(
        &router,
        2,
        "ship the parcel",
        &["weigh_parcel", "print_label", "+send_mail", "find_order"],
    );
    let turns = [
        turn(
            "ship the order",
            &[
                "find_order",
                "+weigh_parcel",
                "print_label",
                "find_order",
                "print_label",
            ],
        ),
        turn("a buyer is unhappy", &[]),
        turn(
            "give the money back",
            &["find_order", "+!send_mail", "refund_order", "send_mail"],
        ),
    ];
    let (session, mut live) = (router.session(), Vec::new());
    for turn in &turns {
        session.ask(&turn.request);
        for step in turn.steps() {
            live.push(features(&session.route(&Limits::new()).unwrap()));
            step.iter()
                .for_each(|call| session.record_call(call.clone()).unwrap());
        }
    }

    toolcue_cooccur::internal::refresh(router.tracker());
    let (snapshot, history) = (router.0.snapshot(), history(router.tracker()));
    let names: Vec<_> = names_from(&history, 0).map(str::to_owned).collect();
    let episodes: Vec<_> = history.episodes().collect();
    let own: Vec<_> = episodes
        .iter()
        .filter(|episode| episode.turns.len() == 3)
        .cloned()
        .collect();
    let replayed = NextCallExamples::new(Replay::new(&snapshot, &names, &episodes)).sample(&own, usize::MAX);
    assert_eq!((live.len(), replayed.len()), (7, 7));
    for (step, (live, replayed)) in live.iter().zip(replayed).enumerate() {
        assert_eq!(live.tools, replayed.features.tools, "step {step}");
        for (live, replayed) in live.rows().zip(replayed.features.rows()) {
            for (name, (live, replayed)) in LAYOUTS.get(false).names().zip(live.iter().zip(replayed)) {
                assert_eq!(live, replayed, "{name} at step {step}");
            }
        }
    }
}

/// Sessions get random keys, and a key decides which way its session is predicted.
fn numbered(episodes: impl Iterator<Item = Arc<Episode>>) -> Vec<Arc<Episode>> {
    let with_key = |(session, episode): (u64, Arc<Episode>)| {
        Arc::new(Episode {
            session,
            ..Episode::clone(&episode)
        })
    };
    (0..).zip(episodes).map(with_key).collect()
}

/// The examples from 20 runs of one task, in a history that also has this many other sessions.
fn examples_of_one_task(other_sessions: usize) -> Vec<Choice> {
    let router = router();
    let endings = ["refund_order", "send_mail", "print_label", "weigh_parcel"];
    for ending in endings.repeat(5) {
        run(
            &router,
            1,
            "unhappy buyer",
            &["find_order", "find_order", ending, "find_order"],
        );
    }
    run(&router, other_sessions, "ship the parcel", &["print_label"]);
    toolcue_cooccur::internal::refresh(router.tracker());
    let (snapshot, history) = (router.0.snapshot(), history(router.tracker()));
    let names: Vec<_> = names_from(&history, 0).map(str::to_owned).collect();
    let episodes = numbered(history.episodes());
    let runs: Vec<_> = episodes
        .iter()
        .filter(|episode| episode.turns[0].calls.len() == 4)
        .cloned()
        .collect();
    NextCallExamples::new(Replay::new(&snapshot, &names, &episodes)).sample(&runs, usize::MAX)
}

/// How many of those runs found no similar past request at their first step.
fn runs_predicted_as_new(examples: &[Choice]) -> usize {
    let nearest = LAYOUTS
        .get(false)
        .names()
        .position(|name| name == "setting.best_likeness")
        .unwrap();
    let first_steps = examples.iter().step_by(4);
    first_steps
        .filter(|example| example.features.values[nearest] == 0.0)
        .count()
}

#[test]
fn a_task_is_mostly_predicted_without_its_other_runs_whatever_they_called() {
    assert!((11..20).contains(&runs_predicted_as_new(&examples_of_one_task(200))));
}

#[test]
fn a_task_that_is_a_large_part_of_the_history_is_predicted_with_its_other_runs() {
    assert_eq!(runs_predicted_as_new(&examples_of_one_task(100)), 0);
}

#[test]
fn runs_with_no_words_are_one_task_only_if_they_share_several_tools() {
    let router = router();
    run(&router, 8, "", &["find_order", "refund_order"]);
    run(&router, 8, "", &["weigh_parcel", "print_label", "send_mail"]);
    run(&router, 100, "ship the parcel", &["print_label"]);
    toolcue_cooccur::internal::refresh(router.tracker());
    let (snapshot, history) = (router.0.snapshot(), history(router.tracker()));
    let names: Vec<_> = names_from(&history, 0).map(str::to_owned).collect();
    let episodes = numbered(history.episodes());
    let replay = NextCallExamples::new(Replay::new(&snapshot, &names, &episodes));
    let most_left_out = |calls: usize| {
        let runs = episodes
            .iter()
            .filter(|episode| episode.turns[0].calls.len() == calls);
        runs.map(|episode| replay.left_out(episode).len()).max()
    };
    assert_eq!([most_left_out(2), most_left_out(3)], [Some(1), Some(8)]);
}
