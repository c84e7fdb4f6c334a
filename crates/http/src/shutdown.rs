//! The runtime, and the signals that end it.

use std::io;

/// Runs `work` on a new runtime, and waits for nothing else that was started there.
pub fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    // A single thread relays fastest, and keeps each server's messages in order. Ranking runs on other threads.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(work);
    // A read of stdin cannot be cancelled, so it is not waited for.
    runtime.shutdown_background();
    Ok(result)
}

/// Ready when the process is told to stop, or with `ends_with_parent` when its parent or its terminal has gone.
#[cfg(unix)]
pub fn stop_signal(ends_with_parent: bool) -> io::Result<impl Future<Output = ()>> {
    use std::os::unix::process::parent_id;

    use futures::future::OptionFuture;
    use tokio::signal::unix::{SignalKind, signal};

    const PARENT_POLL_PAUSE: std::time::Duration = std::time::Duration::from_millis(500);

    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // A daemon installs no handler for SIGHUP, because that would undo `nohup`.
    let mut hangup = ends_with_parent
        .then(|| signal(SignalKind::hangup()))
        .transpose()?;
    let parent = parent_id();
    // Stdin stays open after the client has died if another of its children inherited the pipe.
    let orphaned = async move {
        while parent_id() == parent {
            tokio::time::sleep(PARENT_POLL_PAUSE).await;
        }
    };
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            Some(_) = OptionFuture::from(hangup.as_mut().map(|hangup| hangup.recv())) => {}
            () = orphaned, if ends_with_parent => {}
        }
    })
}

/// Ready when the process is told to stop.
#[cfg(not(unix))]
pub fn stop_signal(_: bool) -> io::Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
