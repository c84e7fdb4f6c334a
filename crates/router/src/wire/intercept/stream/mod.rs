//! Streamed replies. The rounds of an exchange reach the client as one stream.
//!
//! Text, reasoning and the client's own calls pass as they arrive. Any other call is held until its round ends, and so
//! are the calls after it, to keep their order. The stream's end is held until the note is saved.

mod chat;
mod messages;

use serde_json::Value;

use self::chat::Chat;
use self::messages::Messages;
use super::message::{Ending, Said};
use super::{error_body, exact};
use crate::Api;

/// Tells whether a call of this name passes as it is.
type IsPlain<'a> = &'a dyn Fn(&str) -> bool;

/// One API's events.
trait Format: Send {
    /// Takes an event whose data is an object. Returns `false` if the client is to get it as it came.
    fn take(&mut self, event: Value, is_plain: IsPlain<'_>, out: &mut Vec<u8>) -> bool;
    /// Whether a whole reply has come, though perhaps not the event that ends its stream.
    fn has_reply(&self) -> bool;
    fn take_round(&mut self) -> Said;
    fn end(&mut self, ending: &Ending, out: &mut Vec<u8>);
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Going,
    Ended,
    /// The provider has sent an error, which the client has too.
    Failed,
}

pub(super) struct Stream {
    api: Api,
    format: Box<dyn Format>,
    /// The start of an event, and how much of that is whole lines.
    partial: Vec<u8>,
    line_start: usize,
    progress: Progress,
}

impl Stream {
    /// `hides_usage` is for a client of Chat Completions that did not ask for it.
    pub(super) fn new(api: Api, hides_usage: bool) -> Self {
        Self {
            api,
            format: match api {
                Api::Messages => Box::new(Messages::default()),
                _ => Box::new(Chat::new(hides_usage)),
            },
            partial: Vec::new(),
            line_start: 0,
            progress: Progress::Going,
        }
    }

    pub(super) fn read(&mut self, bytes: &[u8], is_plain: IsPlain<'_>) -> Vec<u8> {
        let mut out = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.is_over() {
                break;
            }
            self.partial.extend_from_slice(piece);
            if matches!(&self.partial[self.line_start..], b"\n" | b"\r\n") {
                let event = std::mem::take(&mut self.partial);
                if !self.take_event(&event, is_plain, &mut out) {
                    out.extend(event);
                }
                self.line_start = 0;
            } else if piece.ends_with(b"\n") {
                self.line_start = self.partial.len();
            }
        }
        out
    }

    /// Returns `false` if the client is to get it as it came.
    fn take_event(&mut self, event: &[u8], is_plain: IsPlain<'_>, out: &mut Vec<u8>) -> bool {
        let lines = event.split(|&byte| byte == b'\n');
        let data = Vec::from_iter(lines.filter_map(|line| line.strip_prefix(b"data:"))).join(&b'\n');
        let event = exact::parse::<Value>(&data).unwrap_or_default();
        if data.trim_ascii() == b"[DONE]" || event["type"] == "message_stop" {
            self.progress = Progress::Ended;
            return true;
        }
        if !event["error"].is_null() {
            self.progress = Progress::Failed;
            return false;
        }
        event.is_object() && self.format.take(event, is_plain, out)
    }

    pub(super) fn is_over(&self) -> bool {
        self.progress != Progress::Going
    }

    /// If the reply is not whole, the error has the last bytes for the client.
    pub(super) fn take_round(&mut self) -> Result<Said, Vec<u8>> {
        (self.partial, self.line_start) = (Vec::new(), 0);
        match std::mem::replace(&mut self.progress, Progress::Going) {
            Progress::Failed => Err(Vec::new()),
            Progress::Going if !self.format.has_reply() => {
                let error = error_body("the upstream ended its stream before the end of the reply");
                Err(error_event(self.api, error.to_string().as_bytes()))
            }
            _ => Ok(self.format.take_round()),
        }
    }

    pub(super) fn end(&mut self, ending: &Ending) -> Vec<u8> {
        let mut out = Vec::new();
        self.format.end(ending, &mut out);
        out
    }

    pub(super) fn ping(&self) -> &'static [u8] {
        match self.api {
            Api::Messages => b"event: ping\ndata: {\"type\": \"ping\"}\n\n",
            _ => b": ping\n\n",
        }
    }
}

pub(super) fn error_event(api: Api, error: &[u8]) -> Vec<u8> {
    let parsed = exact::parse::<Value>(error).filter(|body| !body["error"].is_null());
    let error = parsed.unwrap_or_else(|| error_body(&String::from_utf8_lossy(error)));
    let name = if api == Api::Messages {
        "event: error\n"
    } else {
        ""
    };
    format!("{name}data: {}\n\n", exact::text(&error)).into_bytes()
}
