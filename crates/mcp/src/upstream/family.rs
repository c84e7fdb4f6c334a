//! How does no process outlive the gateway?
//!
//! Each server runs in a process group whose leader is a shell that waits on a pipe from the gateway.
//! However the gateway ends, `kill -9` included, the pipe closes and the shell kills its group. On Linux
//! the gateway also adopts the descendants that left their group, and kills them when it exits.

use std::io;

use tokio::process::{Child, Command};

pub(crate) use self::orphans::{adopt_orphans, kill_orphans};

#[cfg(unix)]
pub(super) struct Group {
    leader: Child,
    id: rustix::process::Pid,
    _own: [orphans::Own; 2],
}

#[cfg(unix)]
pub(super) fn spawn(mut command: Command) -> io::Result<(Group, Child)> {
    use std::process::Stdio;

    const WATCH: &str = "trap '' HUP INT TERM; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0";
    let mut watch = Command::new("/bin/sh");
    watch.args(["-c", WATCH]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let leader = watch.process_group(0).spawn()?;
    let id = leader.id().and_then(|id| rustix::process::Pid::from_raw(id as i32));
    let id = id.ok_or(io::ErrorKind::NotFound)?;
    let child = command.process_group(id.as_raw_pid()).spawn().inspect_err(|_| {
        _ = rustix::process::kill_process(id, rustix::process::Signal::KILL);
    })?;
    let own = [&leader, &child].map(orphans::Own::new);
    Ok((Group { leader, id, _own: own }, child))
}

// The leader is not waited for before the last signal, so the group's id cannot have been reused.
#[cfg(unix)]
impl Group {
    pub(super) fn terminate(&self) {
        _ = rustix::process::kill_process_group(self.id, rustix::process::Signal::TERM);
    }

    pub(super) async fn kill(&mut self) {
        _ = rustix::process::kill_process_group(self.id, rustix::process::Signal::KILL);
        _ = self.leader.wait().await;
    }
}

#[cfg(not(unix))]
pub(super) struct Group;

#[cfg(not(unix))]
pub(super) fn spawn(mut command: Command) -> io::Result<(Group, Child)> {
    Ok((Group, command.spawn()?))
}

#[cfg(not(unix))]
impl Group {
    pub(super) fn terminate(&self) {}

    pub(super) async fn kill(&mut self) {}
}

#[cfg(target_os = "linux")]
mod orphans {
    use std::collections::BTreeSet;
    use std::time::Duration;

    use parking_lot::Mutex;
    use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, waitpid};
    use tokio::signal::unix::{SignalKind, signal};

    const MOST_GENERATIONS: usize = 100;

    /// The children that tokio waits for.
    static OWN: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());

    pub(super) struct Own(i32);

    impl Own {
        pub(super) fn new(child: &tokio::process::Child) -> Self {
            let id = child.id().unwrap_or_default() as i32;
            OWN.lock().insert(id);
            Self(id)
        }
    }

    impl Drop for Own {
        fn drop(&mut self) {
            OWN.lock().remove(&self.0);
        }
    }

    /// Becomes the parent of every descendant that loses its own, and collects those that end.
    pub(crate) fn adopt_orphans() {
        let Ok(mut ended) = signal(SignalKind::child()) else { return };
        _ = set_child_subreaper(Some(getpid()));
        tokio::spawn(async move {
            while ended.recv().await.is_some() {
                adopted().into_iter().for_each(|orphan| _ = waitpid(Some(orphan), WaitOptions::NOHANG));
            }
        });
    }

    /// The children of each one that is killed are adopted in turn.
    pub(crate) async fn kill_orphans() {
        for _ in 0..MOST_GENERATIONS {
            let orphans = adopted();
            if orphans.is_empty() {
                return;
            }
            for orphan in orphans {
                _ = kill_process(orphan, Signal::KILL);
                _ = waitpid(Some(orphan), WaitOptions::NOHANG);
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    fn adopted() -> Vec<Pid> {
        let parent_of = |id: i32| -> Option<u32> {
            let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
            String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()
        };
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        entries
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .filter(|id| !OWN.lock().contains(id) && parent_of(*id) == Some(std::process::id()))
            .filter_map(Pid::from_raw)
            .collect()
    }
}

#[cfg(not(target_os = "linux"))]
mod orphans {
    #[cfg(unix)]
    pub(super) struct Own;

    #[cfg(unix)]
    impl Own {
        pub(super) fn new(_: &tokio::process::Child) -> Self {
            Self
        }
    }

    pub(crate) fn adopt_orphans() {}

    pub(crate) async fn kill_orphans() {}
}
