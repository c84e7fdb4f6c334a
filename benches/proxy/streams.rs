//! Waves of conversations whose streams are all open at once. Each reply has a hidden search, and words of its own.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier};

use serde_json::{Value, json};
use toolcue::Tool;

use crate::http::{Connection, Message, serve};
use crate::{Proxy, definitions};

const STREAMS: usize = 200;
/// The proxy keeps 2,000 conversations, so it is full long before the last of these waves.
const WAVES: usize = 40;
const TURNS: usize = 2;
const WORDS: usize = 20;
/// The most that the last quarter of the waves may add to the memory, as a share of it.
const MAX_LATE_GROWTH: f64 = 0.1;

fn words(step: &str, round: usize) -> impl Iterator<Item = String> {
    (0..WORDS).map(move |at| format!("{step}é{round}.{at} "))
}

fn event(delta: &Value, reason: Option<&str>) -> String {
    format!(
        "data: {}\n\n",
        json!({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})
    )
}

/// A step is `<conversation>turn`. Tells whether the request has its own searches, and nothing of another conversation.
fn answer(request: &Message, connection: &mut Connection, (all_open, tool): (&Barrier, &str)) -> bool {
    let (step, body) = (
        request.header("x-step").unwrap(),
        str::from_utf8(&request.body).unwrap(),
    );
    let (own, turn) = step.split_at(step.len() - 1);
    let round = usize::from(body.contains(&format!("search-{step}")));
    connection
        .write("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n");
    all_open.wait();
    for word in words(step, round) {
        let event = event(&json!({"content": word}), None);
        // An event may be cut anywhere.
        let (start, end) = event.split_at(9 + word.len() % 20);
        connection.write_chunk(start);
        connection.write_chunk(end);
    }
    if round == 0 {
        let function = json!({"name": "search_tools", "arguments": json!({"query": tool}).to_string()});
        let call = json!({"index": 0, "id": format!("search-{step}"), "function": function});
        connection.write_chunk(&event(&json!({"tool_calls": [call]}), Some("tool_calls")));
    } else {
        connection.write_chunk(&event(&json!({}), Some("stop")));
    }
    connection.write_chunk("data: [DONE]\n\n");
    connection.write_chunk("");
    // A search's id stands in its call and in its result.
    let searches = turn.parse::<usize>().unwrap() + round;
    body.matches("<conversation").count() == body.matches(own).count()
        && body.matches(&format!("search-{own}")).count() == 2 * searches
}

/// Tells how many of its replies were wrong.
fn converse(proxy: &Proxy, tools: &str, number: usize) -> usize {
    let (mut connection, mut messages, mut wrong) = (Connection::open(&proxy.address), Vec::new(), 0);
    for turn in 0..TURNS {
        let step = format!("<conversation{number}>{turn}");
        messages.push(json!({"role": "user", "content": format!("Find my mail about {step}")}));
        let body = format!(
            r#"{{"model":"qwen3","stream":true,"tools":{tools},"messages":{}}}"#,
            json!(messages)
        );
        let reply = connection.post("/v1/chat/completions", &step, body.as_bytes());
        let mut said = Vec::from_iter(words(&step, 0).chain(words(&step, 1)));
        said[WORDS].insert_str(0, "\n\n");
        let events = said.iter().map(|word| event(&json!({"content": word}), None));
        let expected = String::from_iter(events) + &event(&json!({}), Some("stop")) + "data: [DONE]\n\n";
        // A busy proxy may send a ping, which is a comment between two events.
        let reply = String::from_utf8_lossy(&reply);
        if String::from_iter(
            reply
                .split_inclusive("\n\n")
                .filter(|&event| event != ": ping\n\n"),
        ) != expected
        {
            eprintln!("{step} got {reply}");
            wrong += 1;
        }
        messages.push(json!({"role": "assistant", "content": said.concat()}));
    }
    wrong
}

pub(crate) fn measure(tools: &[Tool]) -> bool {
    let (all_open, tool) = (Barrier::new(STREAMS), tools[tools.len() / 2].name().to_owned());
    let wrong_requests = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&wrong_requests);
    let proxy = &Proxy::start(&serve(move |request, connection| {
        counted.fetch_add(
            usize::from(!answer(request, connection, (&all_open, &tool))),
            Relaxed,
        );
    }));
    let tools = &definitions(tools, false).to_string();
    let (mut wrong_replies, mut memory) = (0, Vec::new());
    for wave in 0..WAVES {
        std::thread::scope(|scope| {
            let start = |at| scope.spawn(move || converse(proxy, tools, wave * STREAMS + at));
            let clients = Vec::from_iter((0..STREAMS).map(start));
            wrong_replies += clients
                .into_iter()
                .map(|client| client.join().unwrap())
                .sum::<usize>();
        });
        memory.push(proxy.resident_megabytes());
    }
    let peaks = Vec::from_iter(
        memory
            .chunks(WAVES / 4)
            .map(|quarter| quarter.iter().copied().fold(0.0, f64::max)),
    );
    let (replies, wrong_requests) = (WAVES * STREAMS * TURNS, wrong_requests.load(Relaxed));
    println!(
        "{replies} streams, {STREAMS} at once: {wrong_replies} wrong replies, {wrong_requests} wrong requests"
    );
    println!("  the most resident memory after a wave, in each quarter of the run: {peaks:.0?} MB");
    wrong_replies + wrong_requests == 0 && peaks[3] <= peaks[2] * (1.0 + MAX_LATE_GROWTH)
}
