//! How does no process outlive the gateway?
//!
//! Each server runs in a process group whose leader is a shell that waits on a pipe from the gateway.
//! However the gateway ends, `kill -9` included, the pipe closes and the shell kills its group.

use std::io;

use tokio::process::{Child, Command};

#[cfg(unix)]
use super::orphans::OwnChild;

#[cfg(unix)]
pub(super) struct ProcessGroup {
    leader: Child,
    id: rustix::process::Pid,
    _own: [OwnChild; 2],
}

#[cfg(unix)]
pub(super) fn spawn(mut command: Command) -> io::Result<(ProcessGroup, Child)> {
    use std::process::Stdio;

    const WATCH: &str = "trap '' HUP INT TERM; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0";
    let mut watch = Command::new("/bin/sh");
    watch
        .args(["-c", WATCH])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let leader = watch.process_group(0).spawn()?;
    let id = leader
        .id()
        .and_then(|id| rustix::process::Pid::from_raw(id as i32));
    let id = id.ok_or(io::ErrorKind::NotFound)?;
    let child = command.process_group(id.as_raw_pid()).spawn().inspect_err(|_| {
        _ = rustix::process::kill_process(id, rustix::process::Signal::KILL);
    })?;
    let own = [&leader, &child].map(OwnChild::new);
    Ok((
        ProcessGroup {
            leader,
            id,
            _own: own,
        },
        child,
    ))
}

// The leader is not waited for before the last signal, so the group's id cannot have been reused.
#[cfg(unix)]
impl ProcessGroup {
    pub(super) fn terminate(&self) {
        _ = rustix::process::kill_process_group(self.id, rustix::process::Signal::TERM);
    }

    pub(super) async fn kill(&mut self) {
        _ = rustix::process::kill_process_group(self.id, rustix::process::Signal::KILL);
        _ = self.leader.wait().await;
    }
}

#[cfg(not(unix))]
pub(super) struct ProcessGroup;

#[cfg(not(unix))]
pub(super) fn spawn(mut command: Command) -> io::Result<(ProcessGroup, Child)> {
    Ok((ProcessGroup, command.spawn()?))
}

#[cfg(not(unix))]
impl ProcessGroup {
    pub(super) fn terminate(&self) {}

    pub(super) async fn kill(&mut self) {}
}
