//! Ctrl-C and SIGTERM.

use crate::failure::{Failure, Outcome};

/// Starts listening at once, and resolves at the first request to stop.
#[cfg(unix)]
pub(crate) fn stop_requested() -> Outcome<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt()).map_err(deaf)?;
    let mut terminate = signal(SignalKind::terminate()).map_err(deaf)?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Starts listening at once, and resolves at the first request to stop.
#[cfg(windows)]
pub(crate) fn stop_requested() -> Outcome<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c().map_err(deaf)?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}

fn deaf(error: std::io::Error) -> Failure {
    Failure::failed(format!("cannot listen for signals: {error}"))
}
