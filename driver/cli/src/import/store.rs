//! The write of one document, repeated while the cluster is briefly in trouble.

use std::time::Duration;

use ringwire::documents::{Collection, Json};
use ringwire::{ErrorKind, Result};

/// The pauses before further attempts. They outlast a long garbage collection or a burst of compaction.
const PAUSES: [Duration; 4] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(4), Duration::from_secs(10)];

/// Every document has its id before the first attempt, so a repeat cannot make a second copy.
pub(super) async fn store(collection: &Collection, id: &str, json: &Json) -> Result<()> {
    with_patience(|| collection.put(id, json).into_future()).await
}

async fn with_patience<F: Future<Output = Result<()>>>(attempt: impl Fn() -> F) -> Result<()> {
    for pause in PAUSES {
        match attempt().await {
            Err(error) if may_pass(error.kind()) => tokio::time::sleep(pause).await,
            outcome => return outcome,
        }
    }
    attempt().await
}

fn may_pass(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    matches!(kind, Timeout | WriteTimeout | Overloaded | Busy | Unavailable | NoNodes | Connection)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Whether a write that fails `failures` times with `kind` is stored, and the attempts that it takes.
    async fn attempts(kind: ErrorKind, failures: u32) -> (bool, u32) {
        let count = Cell::new(0);
        let outcome = with_patience(|| async {
            if count.replace(count.get() + 1) < failures { Err(ringwire::Error::new(kind, "trouble")) } else { Ok(()) }
        });
        (outcome.await.is_ok(), count.get())
    }

    #[tokio::test(start_paused = true)]
    async fn only_passing_trouble_is_waited_out() {
        assert_eq!(attempts(ErrorKind::WriteTimeout, 2).await, (true, 3));
        assert_eq!(attempts(ErrorKind::NoNodes, 9).await, (false, 5));
        assert_eq!(attempts(ErrorKind::Unauthorized, 1).await, (false, 1));
    }
}
