use serde_json::json;

use crate::{MAY_4, jsonl, read, refusal, times, try_read};

#[test]
fn interleaved_rows_are_grouped_by_session_and_sorted_by_time() {
    let found = read(
        "session,tool,time,status,request\n\
         1,seal,2026-05-04T10:31:00Z,error,\n\
         2,mix,2026-05-04T10:00:00Z,200,glaze it\n\
         1,load,2026-05-04T10:30:00Z,ok,fire it\n\
         1,cool,2026-05-04T10:32:00Z,,\"stop,\nnow\"\n",
    );
    assert_eq!(
        found.sketches(),
        ["fire it: load seal! | stop,\nnow: cool", "glaze it: mix"]
    );
    assert_eq!(
        (found.names(), times(&found.sessions[0])[0]),
        (vec!["1", "2"], MAY_4)
    );
}

#[test]
fn separators_titles_and_spellings_change_nothing() {
    for table in [
        "Session ID;Tool Name;Success\r\n1;brûler;TRUE\r\n;;\r\n\r\n1;seal;FALSE\r\n".as_bytes(),
        "Tool calls, May\n\nTOOL\tconversation_id\tis_error\n brûler \t1\t0\nseal\t1\t1\n".as_bytes(),
        "sep=|\ncase:concept:name|concept:name|error\n1|brûler\n1|seal|jammed\n".as_bytes(),
        "[draft]\rsession,tool,ok\r1,brûler,1\rsession,tool,ok\r1,seal,0".as_bytes(),
        b"\"trace_id\",\"function\",\"outcome\"\n1,br\xfbler,Succeeded\n1,seal,Timed out\n",
    ] {
        assert_eq!(
            read(table).sketches(),
            [": brûler seal!"],
            "{}",
            String::from_utf8_lossy(table)
        );
    }
}

#[test]
fn date_spellings_give_the_same_time() {
    for spelling in [
        "2026-05-04T12:30:00+02:00",
        "2026-05-04 10:30",
        "2026-05-04 10:30:00 UTC",
        "2026-05-04 05:30:00 -0500",
        "2026/05/04 10:30:00.000",
        "04.05.2026 10:30",
        "4-May-26 10:30",
        "May 4th, 2026 10:30 AM",
        "Mon, 04 May 2026 10:30:00 GMT",
        "1777890600",
        "1777890600000",
        "1777890600000000000",
        "46146.4375",
    ] {
        assert_eq!(
            times(&read(format!("session;tool;time\n1;a;{spelling}")).sessions[0]),
            [MAY_4],
            "{spelling}"
        );
    }
    assert_eq!(
        times(&read("session,tool,date,time\n1,a,2026-05-04,10:30").sessions[0]),
        [MAY_4]
    );
}

#[test]
fn a_later_row_settles_day_and_month_or_the_file_is_refused() {
    let table = |first, second| format!("session,tool,time\n1,a,{first} 10:30\n2,b,{second} 1:00 PM\n");
    assert_eq!(times(&read(table("4/5/2026", "13/5/2026")).sessions[0]), [MAY_4]);
    assert_eq!(times(&read(table("5/4/2026", "5/13/2026")).sessions[0]), [MAY_4]);
    assert!(
        refusal(table("5/4/2026", "5/6/2026")).starts_with("log:2: the date \"5/4/2026 10:30\" is ambiguous")
    );
}

#[test]
fn damaged_rows_are_reported_with_their_lines() {
    let table = "title\nsession,tool,status,time\n1,a,ok\n\n1,,ok\n,b,ok\n1,c,fine?\n\
                 1,d,ok,noon\n1,e,ok,,x\n1,f\n1,\"g\n1,h";
    for table in [table.to_owned(), table.replace('\n', "\r\n")] {
        let found = try_read(table).unwrap();
        assert_eq!(found.sketches(), [": a f"]);
        let lines: Vec<_> = found
            .skipped
            .iter()
            .map(|notice| notice.split(':').nth(1).unwrap())
            .collect();
        assert_eq!(lines, ["5", "6", "7", "8", "9", "11"]);
    }
}

#[test]
fn outcomes_are_read_in_their_usual_spellings() {
    for (column, worked, failed) in [
        ("status", "OK.", "tool_error"),
        ("status", "200 OK", "503 Service Unavailable"),
        ("status", "0", "1"),
        ("success", "1.0", "0.0"),
        ("result", "0 errors", "Error: jammed"),
        ("error", "N/A", "jammed"),
    ] {
        let table = format!("session,tool,{column}\n1,a,{worked}\n1,b,{failed}");
        assert_eq!(read(table).sketches(), [": a b!"], "{column} {worked}");
    }
}

#[test]
fn a_missing_column_is_named() {
    assert!(refusal("user,tool\nann,a\n").contains("no session column"));
}

#[test]
fn chainweaver_traces_are_read_in_both_dialects() {
    let found = read(jsonl(&[
        json!({"session_id": "s", "event": "model_call", "input_tokens": 9}),
        json!({"session_id": "s", "event": "tool_call", "tool": "load", "result_status": "error"}),
        json!({"trace_id": 7, "tool_name": "mix", "inputs": {}, "outputs": {"error": 1}}),
        json!({"session_id": "s", "trace_id": "other", "tool": "seal", "status": "ok"}),
        json!({"tool": "sweep"}),
    ]));
    assert_eq!(found.sketches(), [": load! seal", ": mix", ": sweep"]);
    assert_eq!(found.names(), ["s", "7", "-"]);
}

#[test]
fn a_quote_that_is_never_closed_in_the_last_column_is_reported() {
    for end in ["", "\n", "\r\n"] {
        let found = try_read(format!("session,tool,request\n1,a,go\n1,b,\"read it\n1,c,x{end}")).unwrap();
        assert!(
            found.skipped[0].contains(":3: ") && found.skipped[0].contains("quote"),
            "{found:?}"
        );
        assert_eq!(
            read(format!("session,tool,request\n1,a,\"x\ny\"{end}")).sketches(),
            ["x\ny: a"]
        );
    }
}

#[test]
fn the_neighbours_of_a_skipped_row_are_no_pair() {
    let rows = [("a", "ok"), ("b", "perhaps"), ("c", "ok"), ("d", "ok")];
    let table = rows
        .iter()
        .fold("session,tool,status".to_owned(), |all, (tool, status)| {
            format!("{all}\n1,{tool},{status}")
        });
    for log in [
        table,
        jsonl(&rows.map(|(tool, status)| json!({"session": 1, "tool": tool, "status": status}))),
    ] {
        let tracker = crate::history(try_read(log).unwrap().sessions);
        assert_eq!(json!(tracker.export()), json!({"c": {"d": 1}}));
    }
}

#[test]
fn a_table_in_a_code_page_reads_as_it_does_in_utf8() {
    use encoding_rs::{BIG5, EUC_KR, GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
    // In GBK, 目录 happens to be valid UTF-8. In Shift-JIS, the second byte of ポ is a bar.
    for (encoding, requests) in [
        (SHIFT_JIS, ["明日の会議室を予約してください", "レポートを送る"]),
        (GBK, ["请帮我预订明天下午的会议室", "目录"]),
        (BIG5, ["請幫我預訂明天下午的會議室", "寄出報告"]),
        (EUC_KR, ["내일 회의실을 예약해 주세요", "보고서 보내기"]),
        (
            WINDOWS_1251,
            ["забронируй переговорную на завтра", "отправь отчёт"],
        ),
        (WINDOWS_1252, ["réserve la salle pour demain", "“Größe” – 5 €"]),
    ] {
        // The first row that is not ASCII can come long after the start.
        for filler in [0, 30_000] {
            let table = format!(
                "session|tool|request\n{}1|a|{}\n1|b|{}\n",
                "0|x|filler\n".repeat(filler),
                requests[0],
                requests[1]
            );
            let found = read(encoding.encode(&table).0);
            assert_eq!(found.sketches(), read(&table).sketches());
            assert!(
                found.warnings[0].contains(encoding.name()),
                "{:?}",
                found.warnings
            );
        }
    }
}

#[test]
fn a_few_symbols_are_no_evidence_against_windows_1252() {
    for request in ["refund £20", "5 µm", "±5 and £3", "œuvre"] {
        let table = format!("session,tool,request\n1,a,{request}\n");
        assert_eq!(
            read(encoding_rs::WINDOWS_1252.encode(&table).0).sketches(),
            [format!("{request}: a")]
        );
    }
}

#[test]
fn rows_in_utf8_stay_right_beside_others() {
    let joined = [
        "session,tool,request\n1,a,brûler\n".as_bytes(),
        b"1,b,r\xe9server\n",
    ]
    .concat();
    assert_eq!(read(joined).sketches(), ["brûler: a | réserver: b"]);
    let cut = "session,tool,request\n1,a,预订会议\n1,b,发送报告\n2,c,查看目录".as_bytes();
    assert_eq!(
        read(&cut[..cut.len() - 1]).sketches()[0],
        "预订会议: a | 发送报告: b"
    );
}

#[test]
fn nan_is_a_missing_value() {
    let log = r#"{"session": 1, "tool": "a", "request": "go", "success": NaN}
                 {"session": 1, "tool": "b", "request": NaN, "success": true}"#;
    assert_eq!(read(log).sketches(), ["go: a b"]);
    let found = try_read(r#"{"turns": [{"calls": ["a"], "failed": [NaN]}]}"#).unwrap();
    assert!(
        found.sessions.is_empty() && found.skipped[0].contains("null"),
        "{found:?}"
    );
}
