use std::io::{self, Write};
use std::ops::ControlFlow;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use proptest::prelude::*;
use toolcue_cooccur::{CoOccurrenceTracker, Transcript, Turn};
use toolcue_traces::{ExportError, Filter, Format, LogItem, LogReader, export};

use crate::{history, read, run, seeded};

/// What a store keeps of the session name `s`.
const STORED_NAME: &str = "name-043a718774c572bd8a25adbeb1bfcd5c";

fn written(tracker: &CoOccurrenceTracker, format: Format, filter: &Filter) -> String {
    let mut bytes = Vec::new();
    export(tracker, format, filter, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn whole(tracker: &CoOccurrenceTracker, format: Format) -> String {
    written(tracker, format, &Filter::new())
}

fn second(number: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(number)
}

fn timed(steps: &str, seconds: &[u64]) -> Transcript {
    let mut session = run(steps).named("s");
    session.turns[0]
        .calls
        .iter_mut()
        .zip(seconds)
        .for_each(|(call, &at)| call.at = Some(second(at)));
    session
}

fn relearned(log: &str) -> CoOccurrenceTracker {
    let mut entries = Vec::new();
    let keep = |item| {
        let LogItem::Entry(entry) = item else {
            panic!("{item:?}")
        };
        entries.push(entry);
        ControlFlow::Continue(())
    };
    LogReader::new().read(log.as_bytes(), "export", keep).unwrap();
    let tracker = CoOccurrenceTracker::new();
    tracker.learn(entries).unwrap();
    tracker
}

#[test]
fn each_graph_format_has_its_exact_spelling() {
    let tracker = history(["b a", "b c! a", "z"].map(run));
    assert_eq!(whole(&tracker, Format::Counts), "{\"b\":{\"a\":2}}\n");
    assert_eq!(
        whole(&tracker, Format::Dfg),
        "3\na\nb\nz\n2\n1x2\n2x1\n2\n0x2\n2x1\n1>0x2\n"
    );
    assert_eq!(
        whole(&tracker, Format::Mermaid),
        "flowchart LR\n  n0[\"a\"]\n  n1[\"b\"]\n  n1 -->|2| n0\n"
    );
    assert!(whole(&tracker, Format::Dot).ends_with("  n1 -> n0 [label=\"2\", penwidth=5.0];\n}\n"));
}

#[test]
fn calls_are_listed_with_times_that_never_go_back() {
    let tracker = history([timed("a+b! c", &[5, 6, 2])]);
    assert_eq!(
        whole(&tracker, Format::Csv).replace(STORED_NAME, "s"),
        "case:concept:name,concept:name,time:timestamp,status,turn,step\n\
         s,a,1970-01-01T00:00:05.000000Z,ok,0,0\n\
         s,b,1970-01-01T00:00:06.000000Z,error,0,0\n\
         s,c,1970-01-01T00:00:06.000000Z,ok,0,1\n"
    );
    assert!(
        whole(&tracker, Format::ChainWeaver)
            .replace(STORED_NAME, "s")
            .contains(r#"{"trace_id":"s","session_id":"s","tool":"b","result_status":"error","#)
    );
}

#[test]
fn an_empty_store_gives_valid_empty_output() {
    let tracker = CoOccurrenceTracker::new();
    for &format in Format::ALL {
        assert_eq!(export(&tracker, format, &Filter::new(), io::sink()).unwrap(), 0);
        assert_eq!(format.to_string().parse::<Format>().unwrap(), format);
    }
    assert_eq!(
        [Format::Counts, Format::Sessions, Format::Dfg].map(|format| whole(&tracker, format)),
        ["{}\n", "", "0\n0\n0\n"]
    );
}

#[test]
fn filters_break_the_chain_where_they_leave_a_call_out() {
    let tracker = history([timed("mcp__git__a git__b other git__c git__d", &[1, 2, 3, 4, 5])]);
    let counts = |filter| written(&tracker, Format::Counts, &filter);
    assert_eq!(
        counts(Filter::new().tool("git__*")),
        "{\"git__c\":{\"git__d\":1},\"mcp__git__a\":{\"git__b\":1}}\n"
    );
    assert_eq!(
        counts(Filter::new().since(second(2)).until(second(4))),
        "{\"git__b\":{\"other\":1}}\n"
    );
    assert_eq!(
        counts(Filter::new().tool("server:git")),
        counts(Filter::new().tool("?"))
    );
    assert_eq!(counts(Filter::new().min_count(2)), "{}\n");
    assert_eq!(
        read(written(&tracker, Format::Csv, &Filter::new().tool("git__*"))).names(),
        [STORED_NAME, &format!("{STORED_NAME}~2")]
    );
}

#[test]
fn each_call_of_a_wide_step_follows_each_call_of_the_step_before() {
    let tracker = history([run(&["a", "b"].map(|tool| [tool; 1_000].join("+")).join(" "))]);
    assert_eq!(whole(&tracker, Format::Counts), "{\"a\":{\"b\":1000000}}\n");
    assert!(whole(&tracker, Format::Dfg).ends_with("1x1000\n0>1x1000000\n"));
}

#[test]
fn names_stay_text() {
    let names = [
        "=1+1",
        "'@x",
        "a\"b,\nc",
        "<b>&amp;\\N",
        "\u{1b}[2J\u{2028}",
        "_x_",
        "git__log",
    ];
    let tracker = history([Transcript::new([Turn::new("").with_calls(names)])]);
    for &format in Format::ALL {
        assert!(
            !whole(&tracker, format).contains(['\u{1b}', '\u{2028}']),
            "{format}"
        );
    }
    let table = whole(&tracker, Format::Csv);
    assert!(table.contains(",'=1+1,"));
    assert!(
        read(table).sessions[0]
            .calls()
            .map(|call| &call.tool)
            .take(4)
            .eq(&names[..4])
    );
    assert!(whole(&tracker, Format::Dfg).contains("\na\"b,\\nc\n"));
    assert!(whole(&tracker, Format::Dot).contains(r#"[label="<b>&amp;amp;\\N"]"#));
    let chart = whole(&tracker, Format::Mermaid);
    assert!(
        ["\"#60;b#62;#38;amp#59;#92;N\"", "\"#95;x#95;\"", "\"git__log\""]
            .iter()
            .all(|label| chart.contains(label))
    );
}

#[test]
fn a_closed_pipe_is_reported_as_one() {
    struct Closed;
    impl Write for Closed {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::ErrorKind::BrokenPipe.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let tracker = history(vec![run("a b"); 2_000]);
    for &format in Format::ALL {
        let outcome = export(&tracker, format, &Filter::new(), Closed);
        assert!(
            matches!(outcome, Err(ExportError::Write(error)) if error.kind() == io::ErrorKind::BrokenPipe)
        );
    }
}

proptest! {
    #![proptest_config(seeded())]

    /// The sessions share one name, which the exports must keep apart.
    #[test]
    fn exports_read_back_as_the_same_counts(
        sessions in prop::collection::vec("([a-d]!?(\\+[a-d]!?){0,2} ){1,6}", 1..6),
        pattern in "[*]|[a-c]",
    ) {
        let tracker = history(sessions.iter().map(|steps| run(steps).named("s")));
        tracker.record("a", "d").unwrap();
        let lines = whole(&tracker, Format::Sessions);
        prop_assert_eq!(&whole(&relearned(&lines), Format::Sessions), &lines);
        let scanned = |filter| written(&tracker, Format::Counts, &filter);
        prop_assert_eq!(scanned(Filter::new().tool("*")), whole(&tracker, Format::Counts));

        let filter = Filter::new().tool(&pattern).tool("d");
        for format in [Format::Sessions, Format::Csv, Format::ChainWeaver] {
            let copy = relearned(&written(&tracker, format, &filter));
            prop_assert_eq!(whole(&copy, Format::Counts), scanned(filter.clone()), "{}", format);
        }
    }
}
