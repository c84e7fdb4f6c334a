//! Figures that can be worked out by hand.

use std::time::{Duration, SystemTime};

use toolcue::{Call, Catalog, Limits, Outcome, Provider, Tool, Transcript, Turn, Weight};
use toolcue_eval::{Dataset, Evaluation, Policy};

fn catalog() -> Catalog {
    Catalog::new(
        [
            ("a1", "red green blue"),
            ("b1", "red green"),
            ("c1", "red"),
            ("d1", "black"),
        ]
        .map(|(name, text)| Tool::new(name, text)),
    )
}

fn session(request: &str, calls: impl IntoIterator<Item = impl Into<Call>>) -> Transcript {
    Transcript::new([Turn::new(request).with_calls(calls)])
}

fn with_weight(weight: f64) -> Evaluation {
    Evaluation::new().weights([Weight::fixed(weight).unwrap()])
}

#[test]
fn ranks_become_the_usual_measures() {
    let test = vec![
        session("red green blue", ["a1", "c1"]),
        session("red green blue", ["b1", "d1"]),
    ];
    let dataset = Dataset::new("colours", catalog(), vec![session("", ["a1"])], test);
    let report = with_weight(0.0)
        .limits(Limits::tools(3))
        .on_dataset(&dataset)
        .unwrap();
    let scores = report.ranker("0").unwrap();
    assert_eq!(
        (report.calls, scores.hit_at_1.value, scores.hit_at_5.value),
        (4, 0.25, 0.75)
    );
    assert_eq!((scores.hit_at_5.low, scores.hit_at_5.high), (0.5, 1.0));
    assert!((scores.mrr - (1.0 + 1.0 / 3.0 + 0.5) / 4.0).abs() < 1e-9);
    assert!((scores.ndcg_at_10 - (1.0 + 0.5 + 1.0 / 3_f64.log2()) / 4.0).abs() < 1e-9);
    assert_eq!((scores.shown.hit_rate, scores.shown.whole_turns), (0.75, 0.5));
    assert_eq!(
        (scores.seen.calls, scores.seen.hit_at_5, scores.unseen.calls),
        (1, 1.0, 3)
    );
    assert_eq!(
        (&*scores.worst_misses[0].tool, scores.worst_misses.len()),
        ("d1", 1)
    );
}

#[test]
fn a_parallel_step_is_judged_against_one_ranking_and_failed_or_foreign_calls_are_not_scored() {
    let calls = [
        Call::from("a1"),
        Call::from("b1").together(),
        Call::new("d1", Outcome::Failed),
        Call::from("Bash"),
    ];
    let report = with_weight(0.0)
        .on_dataset(&Dataset::new(
            "",
            catalog(),
            vec![],
            vec![session("green blue", calls)],
        ))
        .unwrap();
    let scores = &report.rankers[0];
    assert_eq!(
        (
            report.calls,
            report.calls_not_in_catalog,
            scores.hit_at_1.value,
            scores.ndcg_at_10
        ),
        (2, 1, 0.5, 1.0)
    );
}

#[test]
fn nothing_is_learned_from_a_test_set() {
    let dataset = Dataset::new("", catalog(), vec![], vec![session("", ["a1", "d1"]); 9]);
    assert_eq!(
        with_weight(1.0).on_dataset(&dataset).unwrap().rankers[0]
            .hit_at_10
            .value,
        0.0
    );
}

#[test]
fn a_history_is_predicted_before_it_is_learned_in_the_order_of_its_times() {
    let timed = |tools: [&str; 2], seconds: [u64; 2]| {
        let mut transcript = session("", tools);
        for (call, second) in transcript.turns[0].calls.iter_mut().zip(seconds) {
            call.at = Some(SystemTime::UNIX_EPOCH + Duration::from_secs(second));
        }
        transcript
    };
    // The session that starts first ends last, so only its second call has a precedent.
    let report = with_weight(1.0)
        .on_history(
            &catalog(),
            vec![timed(["a1", "d1"], [1, 9]), timed(["a1", "d1"], [2, 3])],
        )
        .unwrap();
    assert_eq!(
        Vec::from_iter(report.rankers[0].curve.iter().map(|point| point.hit_at_5)),
        [0.0, 0.0, 0.0, 1.0]
    );
    assert_eq!(report.ranker("recent").unwrap().hit_at_5.value, 0.5);
}

#[test]
fn a_list_that_differs_from_the_last_is_a_change() {
    let turns = ["blue", "black", "blue"].map(|request| Turn::new(request).with_calls(["a1"]));
    let report = with_weight(0.0)
        .on_dataset(&Dataset::new("", catalog(), vec![], vec![Transcript::new(turns)]))
        .unwrap();
    assert_eq!(report.rankers[0].shown.prefix_changes, 1.0);
}

#[test]
fn verdicts_are_tried_with_and_without_the_right_tool() {
    let dataset = Dataset::new(
        "",
        catalog(),
        vec![],
        vec![session("black", ["d1"]), session("red green", ["b1"])],
    );
    let errors = with_weight(0.0)
        .verdicts(true)
        .on_dataset(&dataset)
        .unwrap()
        .rankers[0]
        .verdict_errors
        .unwrap();
    assert_eq!(
        (errors.turns, errors.false_weak, errors.false_good),
        (2, 0.0, 0.5)
    );
}

#[test]
fn a_replay_gives_the_same_figures_every_time() {
    let starter = Dataset::from_path(concat!(env!("CARGO_MANIFEST_DIR"), "/../../datasets/starter")).unwrap();
    let replay = || {
        Evaluation::new()
            .weights([Weight::Auto])
            .on_history(&starter.catalog, starter.train.clone())
            .unwrap()
    };
    assert_eq!(replay(), replay());
}

#[test]
fn a_tasks_bill_is_what_the_prices_come_to() {
    let tool = Tool::new("knock", "Knock on the door");
    let tokens = (tool.definition_for(Provider::Anthropic).to_string().len() / 4) as f64;
    let mut call = Call::from("knock");
    call.tokens = Some(500);
    let test = vec![Transcript::new([Turn::new("hello").with_calls([call])])];
    let dataset = Dataset::new("door", Catalog::new([tool]), Vec::new(), test);
    let tasks = Evaluation::new()
        .whole_tasks(true)
        .on_dataset(&dataset)
        .unwrap()
        .whole_tasks
        .unwrap();

    // Each request reads the one before it from the cache, and writes what is new. The request is one token.
    let (read, written, start) = (0.05, 1.25, 2_001.0);
    let every_tool = (written + read) * (tokens + start) + written * 500.0;
    // The search tools take 200 tokens, and a search 50 and its answer.
    let searched =
        (written + 2.0 * read) * (200.0 + start) + (written + read) * (50.0 + tokens) + written * 500.0;
    let costs = tasks.policy(Policy::SearchAlone).unwrap();
    assert!((costs.bill - searched / every_tool).abs() < 1e-9, "{costs:?}");
    assert_eq!(
        (costs.searches, costs.without_search, costs.list_changes),
        (1.0, 0.0, 0.0)
    );
    assert_eq!(
        (
            tasks.policy(Policy::WorkingSetInline).unwrap().searches,
            tasks.measured_step_tokens
        ),
        (0.0, Some(500))
    );
}

#[test]
fn first_uses_and_new_tasks_are_scored_apart() {
    let catalog = Catalog::new([Tool::new("knock", ""), Tool::new("wait", "")]);
    let run = Transcript::new([
        Turn::new("knock").with_calls(["knock"]),
        Turn::new("wait").with_calls(["wait", "wait"]),
    ]);
    let report = Evaluation::new().on_history(&catalog, vec![run; 4]).unwrap();
    let text = report.ranker("0").unwrap();
    assert_eq!(
        (text.first_uses.calls, text.later_uses.calls, text.new_tasks.calls),
        (8, 4, 3)
    );
}
