use std::fs;
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use proptest::prelude::*;
use toolcue_traces::{LogError, LogReader};

use crate::{Found, read, refusal, seeded, try_read};

const LINE: &str = "{\"turns\":[{\"query\":\"窯\",\"calls\":[\"a\"]}]}\n";

#[test]
fn encodings_and_line_ends_change_nothing() {
    for clean in [
        LINE,
        "session,tool\n1,窯\n",
        "[\n {\"role\": \"user\",\n  \"content\": \"窯\"}\n]\n",
    ] {
        let crlf = format!("\r\n{}", clean.replace('\n', "\r\n\r\n"));
        let marked = format!("\u{feff}{crlf}");
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
        for saved in [
            marked.clone().into_bytes(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            utf16(&crlf, u16::to_le_bytes),
        ] {
            assert_eq!(read(saved).sketches(), read(clean).sketches());
        }
    }
    assert_eq!(read(" \n\n").sessions, []);
}

#[test]
fn a_damaged_line_costs_only_itself_wherever_it_is() {
    for damaged in [
        "{\"turns\":[{\"query\":\"x\",",
        "ery\":\"x\"}]}",
        "{\"other\":1}",
        "{\"turns\":7}",
        "\0\0\0",
    ] {
        for line in 1..=3 {
            let found = try_read(format!(
                "{}{damaged}\n{}",
                LINE.repeat(line - 1),
                LINE.repeat(3 - line)
            ))
            .unwrap();
            assert_eq!(
                (found.sessions.len(), found.skipped.len()),
                (2, 1),
                "{damaged} at {line}"
            );
            assert!(found.skipped[0].starts_with(&format!("log:{line}: skipped: ")));
        }
    }
}

#[test]
fn strict_refuses_a_file_before_handing_over_any_of_it() {
    let (file, log) = (
        tempfile::NamedTempFile::new().unwrap(),
        format!("{LINE}{LINE}oops\n"),
    );
    fs::write(&file, &log).unwrap();
    let (strict, mut found) = (LogReader::new().strict(true), Found::default());
    for outcome in [
        strict.read_path(&file, |item| found.add(item)),
        strict.read(log.as_bytes(), "log", |item| found.add(item)),
    ] {
        assert!(matches!(outcome, Err(LogError::Damaged { line: 3, .. })));
    }
    assert_eq!(found, Found::default());
    fs::write(&file, LINE).unwrap();
    assert_eq!(
        strict.read_path(&file, |item| found.add(item)).unwrap().entries,
        1
    );
}

#[test]
fn a_folder_is_read_in_order_and_other_files_cost_one_notice_each() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("a")).unwrap();
    for (name, text) in [
        ("b.JSONL", LINE),
        ("a/z.csv", "session,tool\n1,z"),
        ("c.json", "{}\n{}"),
        ("d.md", "# Notes"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for strict in [false, true] {
        let (bytes, mut found) = (Arc::new(AtomicU64::new(0)), Found::default());
        let counter = bytes.clone();
        let reader = LogReader::new()
            .strict(strict)
            .progress(move |more| _ = counter.fetch_add(more, Ordering::Relaxed));
        let summary = reader
            .read_path(folder.path().join("a/.."), |item| found.add(item))
            .unwrap();
        assert_eq!(found.sketches(), [": z", "窯: a"]);
        assert_eq!((summary.files, summary.entries, summary.skipped_files), (2, 2, 1));
        assert!(found.skipped[0].contains("c.json: skipped: not an agent log"));
        let canonical = folder.path().join("b.JSONL").canonicalize().unwrap();
        assert_eq!(
            found.sessions[1].origin,
            Some(format!("{}:1", canonical.display()))
        );
        if !strict {
            assert_eq!(
                bytes.load(Ordering::Relaxed),
                LogReader::total_bytes(folder.path())
            );
        }
    }
}

#[test]
fn lines_are_streamed_and_reading_stops_on_request() {
    let log = LINE.repeat(100_000);
    let mut rest = log.as_bytes();
    assert_eq!(
        LogReader::new()
            .read(&mut rest, "log", |_| ControlFlow::Break(()))
            .unwrap()
            .entries,
        1
    );
    assert!(rest.len() > log.len() / 2);
}

#[test]
fn what_is_no_log_is_refused_with_its_cause() {
    assert!(refusal(r#"{"tools":[{"name":"a"}]}"#).contains("holds no sessions"));
    assert!(refusal("```json\n[\n]\n```").contains("Markdown fence"));
    assert!(refusal(b"\x1f\x8b\x08").contains("compressed"));
    assert!(refusal("{\n \"messages\": [\n  oops\n ]\n}").starts_with("log:3: not valid JSON"));
    let missing = LogReader::new().read_path("absent.jsonl", |_| ControlFlow::Continue(()));
    assert!(
        missing
            .unwrap_err()
            .to_string()
            .starts_with("absent.jsonl: cannot read")
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    assert!(refusal("[".repeat(100_000)).contains("limit of 127 levels"));
    for (start, limit) in [
        ("{\"a\":\"", "128 MiB"),
        ("{\n\"a\":\"", "256 MiB"),
        ("session,tool\n1,\"", "128 MiB"),
    ] {
        let endless = start.as_bytes().chain(io::repeat(b'x'));
        let error = LogReader::new()
            .read(endless, "log", |_| ControlFlow::Continue(()))
            .unwrap_err();
        assert!(
            matches!(error, LogError::TooLarge { .. }) && error.to_string().contains(limit),
            "{error}"
        );
    }
}

#[test]
fn a_file_without_calls_says_what_it_looked_like() {
    for (log, format) in [
        (
            r#"[{"role": "assistant", "content": [{"type": "call-from-next-year"}]}]"#,
            "a list of chat messages",
        ),
        (r#"{"resourceSpans": []}"#, "OpenTelemetry data"),
        (r#"{"type": "session_meta", "payload": {}}"#, "a Codex rollout"),
        ("session,tool\n", "a table of calls"),
    ] {
        assert_eq!(
            read(log).warnings,
            [format!("log: no tool call was found; it looks like {format}")]
        );
    }
    assert_eq!(read(LINE).warnings, [""; 0]);
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn zstandard(text: &str) -> Vec<u8> {
    ruzstd::encoding::compress_to_vec(text.as_bytes(), ruzstd::encoding::CompressionLevel::Fastest)
}

#[test]
fn a_compressed_log_is_the_same_log() {
    for (extension, packed) in [("gz", gzip(LINE)), ("zst", zstandard(LINE))] {
        let folder = tempfile::tempdir().unwrap();
        let found = || {
            let mut found = Found::default();
            LogReader::new()
                .strict(true)
                .read_path(folder.path(), |item| found.add(item))
                .unwrap();
            found
        };
        fs::write(folder.path().join("a.jsonl"), LINE.repeat(2)).unwrap();
        let plain = found();
        fs::remove_file(folder.path().join("a.jsonl")).unwrap();
        // Appending to a compressed file adds a frame.
        fs::write(
            folder.path().join(format!("a.jsonl.{extension}")),
            packed.repeat(2),
        )
        .unwrap();
        assert_eq!(plain.sessions.len(), 2);
        assert_eq!(found(), plain);

        assert!(refusal(&packed[..packed.len() - 9]).contains("damaged or cut short"));
        let mut flipped = packed.clone();
        flipped[packed.len() / 2] ^= 1;
        assert!(refusal(flipped).contains("damaged or cut short"));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn noise_in_one_line_spares_the_others_and_the_terminal(
        noise in prop::collection::vec(any::<u8>(), 0..40),
        cut in 0..LINE.len(),
    ) {
        let line = LINE.as_bytes();
        let found = try_read([line, &line[..cut], &noise, b"\n", line].concat()).unwrap();
        prop_assert!(found.sessions.len() >= 2);
        prop_assert!(!found.skipped.concat().contains(char::is_control));
    }
}
