use std::time::{Duration, SystemTime};

use toolcue::{Call, Catalog, CoOccurrenceTracker, Limits, Router};

use crate::support::*;

/// Each tool is used this many times, this many days ago.
fn used(catalog: Catalog, uses: &[(&str, usize, f64)]) -> Router {
    let day = |days: f64| SystemTime::UNIX_EPOCH + Duration::from_secs_f64((1_000.0 - days) * 86_400.0);
    let tracker = CoOccurrenceTracker::builder()
        .clock(move || day(0.0))
        .build()
        .unwrap();
    for &(tool, times, days_ago) in uses {
        let mut call = Call::from(tool);
        call.at = Some(day(days_ago));
        (0..times).for_each(|_| tracker.session().record(call.clone()).unwrap());
    }
    builder(catalog, "0").tracker(tracker).build().unwrap()
}

fn order(uses: &[(&str, usize, f64)]) -> Vec<String> {
    let digest = used(Catalog::default(), uses)
        .digest(9_999, &Limits::new())
        .unwrap();
    digest.lines().skip(1).map(|line| line[2..3].to_owned()).collect()
}

#[test]
fn use_and_recency_are_weighed_seven_to_three() {
    // 0.7 + 0.3 * 0.55 = 0.866 stands between 0.7 * 0.9 + 0.3 and 0.7 * 0.8 + 0.3.
    assert_eq!(
        order(&[("a__x", 8, 0.0), ("b__x", 10, 6.0), ("c__x", 9, 0.0)]),
        ["c", "b", "a"]
    );
}

#[test]
fn tools_unused_this_week_go_by_lifetime_use_and_future_times_count_as_now() {
    assert_eq!(
        order(&[
            ("a__x", 1, 8.0),
            ("b__x", 50, 90.0),
            ("c__x", 1, 6.9),
            ("d__x", 1, -30.0)
        ]),
        ["d", "c", "b", "a"]
    );
}

#[test]
fn a_server_is_one_line_and_built_ins_are_left_out() {
    let uses = [
        ("mcp__git__status", 2, 1.0),
        ("git__commit", 3, 1.0),
        ("Bash", 40, 0.0),
        ("send_email", 1, 0.0),
    ];
    let git = "## Available Tools\n- git (5 uses this week): commit, status";
    assert_eq!(
        used(Catalog::default(), &uses)
            .digest(500, &Limits::new())
            .unwrap(),
        format!("{git}\n")
    );
    let rest =
        ", delete_branch\n- send_email (1 use this week): Send a message to someone\n(4 more available)\n";
    assert_eq!(
        used(office(), &uses).digest(170, &Limits::new()).unwrap(),
        format!("{git}{rest}")
    );
}
