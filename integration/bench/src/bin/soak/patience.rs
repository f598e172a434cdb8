//! The steps before and after the load, which a busy machine may delay but must not fail.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

const PATIENCE: Duration = Duration::from_secs(300);
const PAUSE: Duration = Duration::from_secs(1);

/// Repeats `step` until it succeeds, for minutes if need be.
pub(crate) async fn insist<T>(what: &str, step: impl AsyncFn() -> ringwire::Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match step().await {
            Err(error) if start.elapsed() < PATIENCE => eprintln!("trying again to {what}: {error}"),
            result => return result.with_context(|| format!("cannot {what}")),
        }
        tokio::time::sleep(PAUSE).await;
    }
}
