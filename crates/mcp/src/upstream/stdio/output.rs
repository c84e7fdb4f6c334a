//! A server's stderr and stray stdout, on their way to the log.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use crate::config::Secrets;
use crate::wire::lines::Line;

pub(super) const MAX_LOG_LINE_BYTES: usize = 16 << 10;
const MAX_SHOWN_CHARS: usize = 500;
/// A token bucket: a server may log this many lines at once, and then one a second.
const LOG_BURST_LINES: f64 = 50.0;

pub(crate) struct Output {
    server: String,
    secrets: Arc<Secrets>,
    seen: Mutex<Seen>,
}

struct Seen {
    last_line: Option<String>,
    fault: Option<String>,
    lines_left: f64,
    counted_at: Instant,
}

impl Output {
    pub(crate) fn new(server: &str, secrets: Arc<Secrets>) -> Self {
        let seen = Seen {
            last_line: None,
            fault: None,
            lines_left: LOG_BURST_LINES,
            counted_at: Instant::now(),
        };
        Self {
            server: server.to_owned(),
            secrets,
            seen: Mutex::new(seen),
        }
    }

    pub(super) fn log(&self, line: &Line) {
        // A secret that was cut in two would not be recognised, so masking comes before clipping.
        let text: String = if line.cut || line.bytes.len() > MAX_LOG_LINE_BYTES {
            "(a very long line)".to_owned()
        } else {
            let text = String::from_utf8_lossy(line.bytes.trim_ascii());
            self.secrets.scrub(&text).chars().take(MAX_SHOWN_CHARS).collect()
        };
        let mut seen = self.seen.lock();
        let waited = std::mem::replace(&mut seen.counted_at, Instant::now()).elapsed();
        seen.lines_left = LOG_BURST_LINES.min(seen.lines_left + waited.as_secs_f64());
        if seen.lines_left >= 1.0 {
            seen.lines_left -= 1.0;
            self.secrets.log(format_args!("[{}] {text}", self.server));
        }
        seen.last_line = Some(text);
    }

    /// Notes why the gateway gave up on the server.
    pub(super) fn set_fault(&self, fault: String) {
        self.seen.lock().fault = Some(fault);
    }

    pub(super) fn take_fault(&self) -> Option<String> {
        self.seen.lock().fault.take()
    }

    pub(super) fn take_last_line(&self) -> Option<String> {
        self.seen.lock().last_line.take()
    }
}
