//! The options that every request on documents has.

use crate::session::Overrides;
use crate::{Error, ErrorKind, Request, Result};

#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub(super) overrides: Overrides,
}

impl Options {
    /// Every statement is safe to repeat, since a write carries its timestamp.
    pub(super) fn apply(&self, request: Request) -> Request {
        self.overrides.apply(request).idempotent(true)
    }

    /// Puts the deadline on work that comes before a request, such as preparing its statement.
    pub(super) async fn limit<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        // It is rare, and would make every request's future large.
        let work = Box::pin(work);
        let Some(deadline) = self.overrides.deadline else { return work.await };
        let timed_out = |_| Err(Error::new(ErrorKind::Timeout, format!("no reply within {deadline:?}")));
        tokio::time::timeout(deadline, work).await.unwrap_or_else(timed_out)
    }
}
