//! Time and memory of reading one generated log file of each format.
//!
//! `cargo bench -p toolcue-traces --bench logs [-- MEGABYTES...]`

#[path = "logs_support.rs"]
mod support;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::ControlFlow;

use support::Outcome;
use toolcue_cooccur::Entry;
use toolcue_traces::{LogItem, LogReader};

const CALLS_PER_SESSION: usize = 8;
const REQUEST: &str = "Find the open orders for rye flour and tell the supplier about the delay";

fn main() -> Outcome {
    if let Some([label, path]) = support::child_arguments().as_deref() {
        return support::measure(label, || calls_in(path));
    }
    println!("| Format | Size | Calls | Time | Peak memory |\n|---|---|---|---|---|");
    for format in ["session lines", "OpenAI chat", "Claude Code", "OTLP spans", "CSV"] {
        for megabytes in support::sizes(&[100, 1_000]) {
            let file = tempfile::NamedTempFile::new()?;
            write_log(format, megabytes * 1_000_000, file.as_file())?;
            support::in_child(&[
                &format!("{format} | {megabytes} MB"),
                &file.path().to_string_lossy(),
            ])?;
        }
    }
    Ok(())
}

fn calls_in(path: &str) -> Outcome<u64> {
    let mut calls = 0;
    let summary = LogReader::new().read_path(path, |item| {
        if let LogItem::Entry(Entry::Session(session)) = item {
            calls += session.calls().count() as u64;
        }
        ControlFlow::Continue(())
    })?;
    assert_eq!(summary.skipped_lines, 0);
    Ok(calls)
}

fn write_log(format: &str, bytes: u64, file: &File) -> Outcome {
    let (mut out, mut random) = (BufWriter::new(file), fastrand::Rng::with_seed(7));
    if format == "CSV" {
        writeln!(out, "session,tool,time,status,request")?;
    }
    let (mut written, mut number) = (0, 0);
    while written < bytes {
        number += 1;
        let tools = [(); CALLS_PER_SESSION].map(|()| format!("mcp__shop__tool_{}", random.u32(..500)));
        let text = session(format, &format!("{number:032x}"), &tools);
        out.write_all(text.as_bytes())?;
        written += text.len() as u64;
    }
    Ok(out.flush()?)
}

fn session(format: &str, id: &str, tools: &[String]) -> String {
    let result = "twelve sacks in stock; ".repeat(20);
    let each = |joint: &str, call: &dyn Fn(usize, &str) -> String| {
        tools
            .iter()
            .enumerate()
            .map(|(number, tool)| call(number, tool))
            .collect::<Vec<_>>()
            .join(joint)
    };
    let text = match format {
        "session lines" => {
            format!(r#"{{"session":"{id}","turns":[{{"query":"{REQUEST}","calls":{tools:?}}}]}}"#)
        }
        "OpenAI chat" => {
            let calls = each(",", &|number, tool| {
                let call =
                    format!(r#"{{"id":"{number}","function":{{"name":"{tool}","arguments":"{{}}"}}}}"#);
                let reply = format!(r#"{{"role":"tool","tool_call_id":"{number}","content":"{result}"}}"#);
                format!(r#"{{"role":"assistant","tool_calls":[{call}]}},{reply}"#)
            });
            format!(r#"{{"messages":[{{"role":"user","content":"{REQUEST}"}},{calls}]}}"#)
        }
        "Claude Code" => each("\n", &|number, tool| {
            let line = |kind: &str, block: &str| {
                let ids = format!(r#""type":"{kind}","sessionId":"{id}","uuid":"{id}{kind}{number}""#);
                let message = format!(r#"{{"id":"m{number}","role":"{kind}","content":[{{{block}}}]}}"#);
                format!(r#"{{{ids},"timestamp":"2026-05-04T10:30:00Z","message":{message}}}"#)
            };
            let call = format!(r#""type":"tool_use","id":"{id}{number}","name":"{tool}","input":{{}}"#);
            let reply = format!(r#""type":"tool_result","tool_use_id":"{id}{number}","content":"{result}""#);
            format!("{}\n{}", line("assistant", &call), line("user", &reply))
        }),
        "OTLP spans" => {
            let spans = each(",", &|number, tool| {
                let pair =
                    |key, text| format!(r#"{{"key":"gen_ai.{key}","value":{{"stringValue":"{text}"}}}}"#);
                let attributes = [pair("operation.name", "execute_tool"), pair("tool.name", tool)].join(",");
                let ids = format!(r#""traceId":"{id}","spanId":"{number:016x}""#);
                format!(
                    r#"{{{ids},"startTimeUnixNano":"177789060{number}000000000","attributes":[{attributes}]}}"#
                )
            });
            format!(r#"{{"resourceSpans":[{{"scopeSpans":[{{"spans":[{spans}]}}]}}]}}"#)
        }
        _ => each("\n", &|number, tool| {
            format!(
                "{id},{tool},2026-05-04T10:30:0{number}Z,ok,{}",
                if number == 0 { REQUEST } else { "" }
            )
        }),
    };
    text + "\n"
}
