//! Any bytes give sessions that survive being written and read again, or messages that are safe to print.

#![no_main]

use std::ops::ControlFlow;

use toolcue_cooccur::Entry;
use toolcue_traces::{LogItem, LogReader, parse_session, session_line};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let outcome = LogReader::new().read(bytes, "log", |item| {
        match item {
            LogItem::Entry(entry @ Entry::Session(_)) => {
                let line = session_line(&entry);
                assert_eq!(session_line(&parse_session(&line).unwrap().into()), line);
            }
            LogItem::Skipped(notice) => assert!(!notice.to_string().contains(char::is_control)),
            _ => {}
        }
        ControlFlow::Continue(())
    });
    assert!(!outcome.is_err_and(|error| error.to_string().contains(char::is_control)));
});
