//! A server's process, from its start to its end.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::process::{Child, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::executable;
use super::output::{MAX_LOG_LINE_BYTES, Output};
use super::process_group::{self, ProcessGroup};
use super::transport::StdioTransport;
use crate::config::{PARENT_VARIABLE, Program};
use crate::upstream::traffic::Traffic;
use crate::wire::lines::LineReader;

/// How long a server gets to leave after its stdin closes, and again after SIGTERM.
const GRACE: Duration = Duration::from_millis(500);

pub(crate) struct Process {
    child: Child,
    group: ProcessGroup,
    drain: JoinHandle<()>,
    output: Arc<Output>,
}

impl Process {
    pub(crate) fn start(
        program: &Program,
        config_id: &str,
        output: Output,
        traffic: Arc<Traffic>,
    ) -> Result<(Self, StdioTransport), String> {
        let mut command = if cfg!(windows)
            && let Some(file) = executable::with_extension(program)
        {
            Command::new(file)
        } else {
            Command::new(&program.command)
        };
        command
            .args(&program.arguments)
            .env_remove("TOOLCUE_POSTGRES_URL");
        for name in &program.withheld {
            command.env_remove(name);
        }
        command
            .envs(program.environment.iter().cloned())
            .env(PARENT_VARIABLE, config_id);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        if let Some(folder) = &program.folder {
            if !folder.is_dir() {
                return Err(format!(
                    "its cwd, {}, is not a folder; correct it",
                    folder.display()
                ));
            }
            command.current_dir(folder);
        }
        let (group, mut child) = process_group::spawn(command).map_err(|error| {
            format!(
                "cannot run {:?}: {error}; install it or give its full path",
                program.command
            )
        })?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err("its pipes could not be opened".to_owned());
        };
        let output = Arc::new(output);
        let logged = Arc::clone(&output);
        let drain = tokio::spawn(async move {
            let mut lines = LineReader::new(stderr, MAX_LOG_LINE_BYTES);
            while let Some(line) = lines.next().await {
                logged.log(&line);
            }
        });
        Ok((
            Self {
                child,
                group,
                drain,
                output: Arc::clone(&output),
            },
            StdioTransport::new(stdout, stdin, output, traffic),
        ))
    }

    /// Waits for the process itself to exit. Its pipes do not show that, because a grandchild may keep them open.
    pub(crate) async fn exited(&mut self) {
        _ = self.child.wait().await;
    }

    /// Ends it and all that it started. Tells what is known of why it failed, if it did.
    pub(crate) async fn stop(mut self) -> Option<String> {
        let status = timeout(GRACE, self.child.wait()).await;
        self.group.terminate();
        _ = timeout(GRACE, self.child.wait()).await;
        self.group.kill().await;
        _ = timeout(GRACE, self.child.kill()).await;
        _ = timeout(GRACE, &mut self.drain).await;
        self.drain.abort();
        if let Some(fault) = self.output.take_fault() {
            return Some(fault);
        }
        let Ok(Ok(status)) = status else { return None };
        Some(match self.output.take_last_line() {
            Some(line) => format!("it ended ({status}) after printing: {line}"),
            None => format!("it ended ({status})"),
        })
    }
}
