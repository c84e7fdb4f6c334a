//! A server's process, and what it prints.

use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::family::{self, Group};
use super::pipes::Pipes;
use crate::config::{PARENT_VARIABLE, Program};
use crate::lines::{Line, LineReader};
use crate::secrets::Secrets;

const MAX_LOG_LINE_BYTES: usize = 16 << 10;
const SHOWN_CHARS: usize = 500;
/// A server may log this much at once, and then a line a second.
const LOG_BURST_LINES: f64 = 50.0;
/// How long a server gets to leave after its stdin closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_millis(500);

pub(super) struct Process {
    child: Child,
    group: Group,
    drain: JoinHandle<()>,
    output: Arc<Output>,
}

impl Process {
    pub(super) fn start(program: &Program, mark: &str, output: Output) -> Result<(Self, Pipes), String> {
        let mut command = Command::new(&program.command);
        command.args(&program.arguments).env_remove("TOOLCUE_POSTGRES_URL");
        command.envs(program.environment.iter().cloned()).env(PARENT_VARIABLE, mark);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        if let Some(folder) = &program.folder {
            if !folder.is_dir() {
                return Err(format!("its cwd, {}, is not a folder; correct it", folder.display()));
            }
            command.current_dir(folder);
        }
        let (group, mut child) = family::spawn(command).map_err(|error| {
            format!("cannot run {:?}: {error}; install it or give its full path", program.command)
        })?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), stderr) = pipes.ok_or("its pipes could not be opened")?;
        let output = Arc::new(output);
        let noted = Arc::clone(&output);
        let drain = tokio::spawn(async move {
            let mut lines = LineReader::new(stderr, MAX_LOG_LINE_BYTES);
            while let Some(line) = lines.next().await {
                noted.note(&line);
            }
        });
        Ok((Self { child, group, drain, output: Arc::clone(&output) }, Pipes::new(stdout, stdin, output)))
    }

    /// A grandchild may keep the pipes open, so their closing cannot be relied on to tell.
    pub(super) async fn exited(&mut self) {
        _ = self.child.wait().await;
    }

    /// Ends it and all that it started. Tells what is known of why it failed, if it did.
    pub(super) async fn stop(mut self) -> Option<String> {
        let status = timeout(GRACE, self.child.wait()).await;
        self.group.terminate();
        _ = timeout(GRACE, self.child.wait()).await;
        self.group.kill().await;
        _ = timeout(GRACE, self.child.kill()).await;
        _ = timeout(GRACE, &mut self.drain).await;
        self.drain.abort();
        let mut seen = self.output.seen.lock();
        let exit = status.ok().and_then(Result::ok).map(|status| match seen.last_line.take() {
            Some(line) => format!("it ended ({status}) after printing: {line}"),
            None => format!("it ended ({status})"),
        });
        seen.fault.take().or(exit)
    }
}

/// A server's stderr and stray stdout, on their way to the log.
pub(super) struct Output {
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
    pub(super) fn new(server: &str, secrets: Arc<Secrets>) -> Self {
        let seen =
            Seen { last_line: None, fault: None, lines_left: LOG_BURST_LINES, counted_at: Instant::now() };
        Self { server: server.to_owned(), secrets, seen: Mutex::new(seen) }
    }

    pub(super) fn note(&self, line: &Line) {
        // A secret that was cut in two would not be recognised, so masking comes before clipping.
        let text: String = match line.cut || line.bytes.len() > MAX_LOG_LINE_BYTES {
            true => "(a very long line)".to_owned(),
            false => {
                let text = String::from_utf8_lossy(line.bytes.trim_ascii());
                self.secrets.scrub(&text).chars().take(SHOWN_CHARS).collect()
            }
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

    pub(super) fn blame(&self, fault: String) {
        self.seen.lock().fault = Some(fault);
    }
}
