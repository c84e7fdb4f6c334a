//! Input within the limits on bytes is read or refused in 2 GB, however many values it packs into them.

use std::process::Command;

use crate::desk::{Desk, Ran};

/// Runs the command on a file called `input`, with its address space capped.
fn run_capped(input: &str, arguments: &str) -> Ran {
    let desk = Desk::with(&[("input", input)]);
    let script = format!("ulimit -v 2000000 && exec \"$0\" {arguments}");
    desk.execute(Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_toolcue")]))
}

fn assert_refused(ran: &Ran) {
    assert!(ran.code == 1 && ran.err.contains("limit of"), "{ran:?}");
}

#[test]
fn a_catalog_made_of_numbers_is_refused() {
    let catalog = format!(
        r#"[{{"name":"a","inputSchema":{{"enum":[{}0]}}}}]"#,
        "0,".repeat(20 << 20)
    );
    assert_refused(&run_capped(&catalog, "route --tools input a"));
}

#[test]
fn a_chat_line_made_of_numbers_is_refused() {
    let line = format!(
        r#"{{"messages":[{{"role":"user","content":"a","tokens":[{}0]}}]}}"#,
        "0,".repeat(20 << 20)
    );
    assert_refused(&run_capped(&line, "learn --dry-run input"));
}

#[test]
fn a_session_line_with_too_many_calls_is_refused() {
    let line = |calls| format!(r#"{{"turns":[{{"calls":[{}"a"]}}]}}"#, r#""a","#.repeat(calls));
    assert_refused(&run_capped(&line(19 << 20), "learn --store store input"));
    let skipped = run_capped(&line(2_000_000), "learn --store store input");
    assert!(
        skipped.err.contains("limit of 2000000 requests and calls") && skipped.out.contains("0 new calls"),
        "{skipped:?}"
    );
}

/// Each entry is padded to hold about 40,000 values, so that the list as a whole has too many for one tree.
#[test]
fn a_long_list_of_tools_or_conversations_is_read_in_parts() {
    let padding = format!(r#""x-padding":[{}0]"#, "[],".repeat(10_000));
    let list = |entry: &dyn Fn(u32) -> String| (0..220).map(entry).collect::<Vec<_>>().join(",\n");

    let tools = list(&|number| format!(r#"{{"name":"tool{number}",{padding}}}"#));
    let ran = run_capped(
        &format!(r#"{{"id":1,"result":{{"tools":[{tools}]}}}}"#),
        "route --tools input -k 1 tool219",
    );
    assert!(
        ran.code == 0 && ran.out.contains("tool219") && !ran.err.contains("warning"),
        "{ran:?}"
    );

    let runs = list(&|_| {
        format!(r#"{{"messages":[{{"role":"assistant","tool_calls":[{{"name":"a"}}]}}],{padding}}}"#)
    });
    let ran = run_capped(&format!("[\n{runs}]"), "learn --store store input");
    assert!(ran.out.contains("Learned 220 new calls"), "{ran:?}");
}
