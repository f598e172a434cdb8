use std::time::Duration;

use tokio::time::{sleep, timeout};

/// Generous, because test machines are often overloaded. A test that passes never waits for it.
const LIMIT: Duration = Duration::from_secs(120);
const INTERVAL: Duration = Duration::from_millis(50);

/// Waits until `condition` holds, and panics with `what` if it has not after two minutes.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let holds = async {
        while !condition().await {
            sleep(INTERVAL).await;
        }
    };
    assert!(timeout(LIMIT, holds).await.is_ok(), "waited {LIMIT:?} in vain until {what}");
}
