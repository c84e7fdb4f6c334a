//! On Linux the gateway adopts the descendants that left their process group, and kills them when it exits.

#[cfg(unix)]
pub(super) use self::platform::OwnChild;
pub(crate) use self::platform::{adopt_orphans, kill_orphans};

#[cfg(target_os = "linux")]
mod platform {
    use std::collections::BTreeSet;
    use std::time::Duration;

    use parking_lot::Mutex;
    use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, waitpid};
    use tokio::signal::unix::{SignalKind, signal};

    const MAX_GENERATIONS: usize = 100;
    /// The time for killed processes to end, and for their children to be adopted.
    const GENERATION_PAUSE: Duration = Duration::from_millis(5);

    /// The children that tokio waits for.
    static OWN: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());

    pub(crate) struct OwnChild(i32);

    impl OwnChild {
        pub(crate) fn new(child: &tokio::process::Child) -> Self {
            let id = child.id().unwrap_or_default() as i32;
            OWN.lock().insert(id);
            Self(id)
        }
    }

    impl Drop for OwnChild {
        fn drop(&mut self) {
            OWN.lock().remove(&self.0);
        }
    }

    /// Becomes the parent of every descendant that loses its own, and collects those that end.
    pub(crate) fn adopt_orphans() {
        let Ok(mut ended) = signal(SignalKind::child()) else {
            return;
        };
        _ = set_child_subreaper(Some(getpid()));
        tokio::spawn(async move {
            while ended.recv().await.is_some() {
                for orphan in adopted() {
                    _ = waitpid(Some(orphan), WaitOptions::NOHANG);
                }
            }
        });
    }

    /// The children of each one that is killed are adopted in turn.
    pub(crate) async fn kill_orphans() {
        for _ in 0..MAX_GENERATIONS {
            let orphans = adopted();
            if orphans.is_empty() {
                return;
            }
            for orphan in orphans {
                _ = kill_process(orphan, Signal::KILL);
                _ = waitpid(Some(orphan), WaitOptions::NOHANG);
            }
            tokio::time::sleep(GENERATION_PAUSE).await;
        }
    }

    fn adopted() -> Vec<Pid> {
        let parent_of = |id: i32| -> Option<u32> {
            let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
            String::from_utf8_lossy(&stat)
                .rsplit_once(')')?
                .1
                .split_whitespace()
                .nth(1)?
                .parse()
                .ok()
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
mod platform {
    #[cfg(unix)]
    pub(crate) struct OwnChild;

    #[cfg(unix)]
    impl OwnChild {
        pub(crate) fn new(_: &tokio::process::Child) -> Self {
            Self
        }
    }

    pub(crate) fn adopt_orphans() {}

    pub(crate) async fn kill_orphans() {}
}
