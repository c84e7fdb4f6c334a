//! Each request of some conversations is sent through the proxy, sent directly, and parsed and written by serde_json.

use std::hint::black_box;
use std::time::Instant;

use serde_json::{Value, json};
use toolcue::Tool;

use crate::http::{Connection, Message, serve};
use crate::{Proxy, definitions};

/// The first of them loads the tokenizer and indexes the tools, and is reported apart.
const CONVERSATIONS: usize = 41;
const STEPS: usize = 12;
const RESULT_BYTES: usize = 4_000;
const MAX_RATIO: f64 = 2.0;

/// Calls the tool that `x-step` names, in the shapes of both APIs at once.
fn answer(request: &Message, connection: &mut Connection) {
    let (id, name) = request.header("x-step").unwrap().split_once(' ').unwrap();
    let call = json!({"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}});
    let reply = json!({
        "content": [{"type": "tool_use", "id": id, "name": name, "input": {}}],
        "choices": [{"message": {"role": "assistant", "tool_calls": [call]}}],
        "usage": {"input_tokens": 900, "cache_read_input_tokens": 9000, "prompt_tokens": 9900, "prompt_cache_hit_tokens": 9000},
    });
    let reply = reply.to_string();
    connection.write(format!(
        "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{reply}",
        reply.len()
    ));
}

fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = black_box(work());
    (start.elapsed().as_secs_f64() * 1e3, result)
}

fn mean_and_median(mut times: Vec<f64>) -> (f64, f64) {
    times.sort_by(f64::total_cmp);
    (
        times.iter().sum::<f64>() / times.len() as f64,
        times[times.len() / 2],
    )
}

pub(crate) fn measure(tools: &[Tool], is_messages: bool) -> bool {
    let upstream = serve(answer);
    let proxy = Proxy::start(&upstream);
    let (mut direct, mut proxied) = (Connection::open(&upstream), Connection::open(&proxy.address));
    let (path, model) = if is_messages {
        ("/v1/messages", "claude-sonnet-5-5")
    } else {
        ("/v1/chat/completions", "gpt-5.6-terra")
    };
    let mut request = json!({"model": model, "tools": definitions(tools, is_messages)});
    let (mut added, mut serde, mut bytes) = (Vec::new(), Vec::new(), 0);
    let result = "A result. ".repeat(RESULT_BYTES / 10);
    for conversation in 0..CONVERSATIONS {
        let tool = |step: usize| &tools[(conversation * 37 + step % 4) % tools.len()];
        let mut messages = vec![json!({"role": "user", "content": tool(0).description()})];
        for step in 0..STEPS {
            request["messages"] = messages.clone().into();
            let (body, id) = (
                serde_json::to_vec(&request).unwrap(),
                format!("call_{conversation}_{step}"),
            );
            let step = format!("{id} {}", tool(step).name());
            let (alone, _) = timed(|| direct.post(path, &step, &body));
            let (through, reply) = timed(|| proxied.post(path, &step, &body));
            added.push(through - alone);
            // Freeing the parsed request is not counted.
            let parse_and_write = || {
                let parsed: Value = serde_json::from_slice(&body).unwrap();
                (serde_json::to_vec(&parsed).unwrap(), parsed)
            };
            serde.push(timed(parse_and_write).0);
            bytes += body.len();
            let reply: Value = serde_json::from_slice(&reply).unwrap();
            messages.extend(if is_messages {
                let result = json!({"type": "tool_result", "tool_use_id": id, "content": result});
                [
                    json!({"role": "assistant", "content": reply["content"]}),
                    json!({"role": "user", "content": [result]}),
                ]
            } else {
                let result = json!({"role": "tool", "tool_call_id": id, "content": result});
                [reply["choices"][0]["message"].clone(), result]
            });
        }
    }
    let (kilobytes, first) = (bytes / added.len() / 1000, added[0]);
    let openings = mean_and_median(added.iter().copied().step_by(STEPS).skip(1).collect()).0;
    let (added, serde) = (
        mean_and_median(added.split_off(STEPS)),
        mean_and_median(serde.split_off(STEPS)),
    );
    println!(
        "{path}, {kilobytes} kB: adds {:.2} ms (median {:.2}); serde_json takes {:.2} ms (median {:.2}); ratio {:.2}",
        added.0,
        added.1,
        serde.0,
        serde.1,
        added.0 / serde.0
    );
    println!(
        "  of those, a conversation's first request adds {openings:.2} ms; the proxy's very first adds {first:.0} ms"
    );
    added.0 <= MAX_RATIO * serde.0
}
