//! The options that every request on documents has.

use std::time::Duration;

use crate::{Consistency, Error, ErrorKind, Request, Result};

#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub(super) consistency: Option<Consistency>,
    pub(super) deadline: Option<Duration>,
    pub(super) profile: Option<String>,
}

impl Options {
    /// Every statement is safe to repeat, since a write carries its timestamp.
    pub(super) fn apply(&self, mut request: Request) -> Request {
        if let Some(profile) = &self.profile {
            request = request.profile(profile);
        }
        if let Some(consistency) = self.consistency {
            request = request.consistency(consistency);
        }
        if let Some(deadline) = self.deadline {
            request = request.deadline(deadline);
        }
        request.idempotent(true)
    }

    /// Puts the deadline on work that comes before a request, such as preparing its statement.
    pub(super) async fn limit<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        // It is rare, and would make every request's future large.
        let work = Box::pin(work);
        let Some(deadline) = self.deadline else { return work.await };
        let timed_out = |_| Err(Error::new(ErrorKind::Timeout, format!("no reply within {deadline:?}")));
        tokio::time::timeout(deadline, work).await.unwrap_or_else(timed_out)
    }
}

/// The setters of a request that has an `options` field.
macro_rules! option_setters {
    () => {
        /// Sets the consistency level, in place of the session's.
        pub fn consistency(mut self, consistency: $crate::Consistency) -> Self {
            self.options.consistency = Some(consistency);
            self
        }

        /// Sets how long each statement that this sends may take, in place of the session's deadline.
        pub fn deadline(mut self, deadline: std::time::Duration) -> Self {
            self.options.deadline = Some(deadline);
            self
        }

        /// Takes the options that are not set here from this profile of the session.
        pub fn profile(mut self, name: impl Into<String>) -> Self {
            self.options.profile = Some(name.into());
            self
        }
    };
}
pub(super) use option_setters;
