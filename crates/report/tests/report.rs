//! The page's text. `tests/consumers` opens it in a browser.

use toolcue_cooccur::{CoOccurrenceTracker, Placement, Transcript, Turn};
use toolcue_report::{Replay, ReplayedCosts, Report};

fn history(request: &str, tools: &[&str]) -> CoOccurrenceTracker {
    let tracker = CoOccurrenceTracker::new();
    tracker
        .learn(vec![
            Transcript::new([
                Turn::new(request).with_calls(tools.iter().copied())
            ]);
            2
        ])
        .unwrap();
    tracker
}

fn replay(model: &str) -> Replay {
    let costs = ReplayedCosts {
        bill: 0.5,
        searches: 1.0,
    };
    Replay {
        model: model.to_owned(),
        tasks: 2,
        routed: costs,
        search_alone: costs,
        without_repeats: None,
        is_worthwhile: true,
    }
}

#[test]
fn requests_are_left_out_unless_asked_for() {
    let tracker = history("fire the blue jug", &["load", "heat"]);
    assert!(!Report::new().render(&tracker).unwrap().contains("blue jug"));
    assert!(
        Report::new()
            .requests(true)
            .render(&tracker)
            .unwrap()
            .contains("blue jug")
    );
}

#[test]
fn no_name_request_or_title_becomes_markup() {
    let hostile = "\"></script><img src=x>";
    let report = Report::new()
        .title(hostile)
        .requests(true)
        .cost(hostile, 9, 0.5)
        .curve(hostile, [(1, 0.5)]);
    let page = report
        .replay(replay(hostile))
        .render(&history(hostile, &[hostile, "a", "a"]))
        .unwrap();
    assert!(page.contains("&lt;img src=x&gt;") && !page.contains("<img"));
    assert_eq!(page.matches("</script>").count(), 2);
}

#[test]
fn hit_rates_count_only_calls_that_had_a_shortlist() {
    let mut turn = Turn::new("").with_calls(["a"; 6]);
    let placements = [
        Placement::Rank(1),
        Placement::Rank(4),
        Placement::Rank(9),
        Placement::Missed,
        // A tool is missed once a turn.
        Placement::Missed,
    ];
    turn.calls
        .iter_mut()
        .zip(placements)
        .for_each(|(call, placement)| call.placement = placement);
    let tracker = CoOccurrenceTracker::new();
    tracker.learn([Transcript::new([turn])]).unwrap();
    let page = Report::new().render(&tracker).unwrap();
    let section = page
        .split("<section")
        .find(|section| section.contains("Live hit rate"))
        .unwrap();
    let rates: Vec<_> = section
        .split("class=\"figure\">")
        .skip(1)
        .map(|cell| &cell[..3])
        .collect();
    assert_eq!(rates, ["20%", "20%", "40%", "80%"]);
}

#[test]
fn the_same_history_gives_the_same_page_with_finite_coordinates() {
    for size in [1, 2, 3, 500] {
        let names: Vec<_> = (0..size).map(|number| format!("tool_{number}")).collect();
        let tracker = history("", &names.iter().map(String::as_str).collect::<Vec<_>>());
        let report = Report::new().cost("tool_0", 0, 0.0).curve("auto", [(0, 0.0)]);
        let page = report.render(&tracker).unwrap();
        assert_eq!(page, report.render(&tracker).unwrap());
        assert!(!page.contains("NaN") && !page.contains("\"inf"), "{size}");
    }
}

#[test]
fn the_saving_and_the_curve_both_say_when_they_cover_only_part_of_the_history() {
    let report = Report::new()
        .cost("load", 9, 1.0)
        .replay(replay("any"))
        .curve("auto", [(1, 0.5)]);
    let mentions = |report: &Report| {
        let page = report.render(&history("", &["load", "heat"])).unwrap();
        page.matches("only the newest 1,000 of 2,500 calls").count()
    };
    assert_eq!(mentions(&report), 0);
    assert_eq!(mentions(&report.partly_replayed(1_000, 2_500)), 2);
}
