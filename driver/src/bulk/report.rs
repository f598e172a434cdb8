use std::time::{Duration, Instant};

use crate::{Error, ErrorKind, Result};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// How a load ended. Each row that it took was written, was not applied, or is among the failures.
#[derive(Debug)]
#[non_exhaustive]
#[must_use = "rows may have failed: look at `failures`, or call `into_result`"]
pub struct Report<V> {
    /// The number of rows written.
    pub written: u64,
    /// The number of rows whose `IF` condition did not hold.
    pub not_applied: u64,
    /// The rows that failed, in input order.
    pub failures: Vec<Failure<V>>,
    /// Whether the load stopped before it saw the end of its input: too many rows failed, or the session was closed.
    pub stopped_early: bool,
}

/// A row that could not be written.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure<V> {
    /// The row's position in the input, counted from 0.
    pub index: u64,
    /// The row itself.
    pub row: V,
    /// Why it failed. After a timeout it [may have been written](Error::may_have_applied) all the same.
    pub error: Error,
}

/// How far a load has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The number of rows written.
    pub written: u64,
    /// The number of rows whose `IF` condition did not hold.
    pub not_applied: u64,
    /// The number of rows that failed.
    pub failed: u64,
    /// The number of requests that the load sent again.
    pub retries: u64,
    /// The time since the load started.
    pub elapsed: Duration,
}

impl<V> Report<V> {
    /// The number of rows written if none failed, or else the error of the first that did.
    pub fn into_result(self) -> Result<u64> {
        let count = self.failures.len();
        let Some(Failure { index, error, .. }) = self.failures.into_iter().next() else { return Ok(self.written) };
        Err(match count {
            1 => error.context(format_args!("the row at index {index} failed")),
            _ => error.context(format_args!("{count} rows failed, the first at index {index}")),
        })
    }
}

pub(super) type Observer<'a> = Box<dyn FnMut(Progress) + Send + 'a>;

/// What became of the rows of one group.
pub(super) struct Outcome<V> {
    pub(super) written: u64,
    pub(super) not_applied: u64,
    pub(super) retries: u64,
    pub(super) failures: Vec<Failure<V>>,
}

impl<V> Default for Outcome<V> {
    fn default() -> Self {
        Self { written: 0, not_applied: 0, retries: 0, failures: Vec::new() }
    }
}

/// Adds up outcomes, and tells the observer.
pub(super) struct Tally<'a, V> {
    progress: Progress,
    failures: Vec<Failure<V>>,
    max_failures: usize,
    is_closed: bool,
    started: Instant,
    observer: Option<Observer<'a>>,
}

impl<'a, V> Tally<'a, V> {
    pub(super) fn new(max_failures: usize, observer: Option<Observer<'a>>) -> Self {
        let started = Instant::now();
        Self { progress: Progress::default(), failures: Vec::new(), max_failures, is_closed: false, started, observer }
    }

    pub(super) fn must_stop(&self) -> bool {
        self.is_closed || self.failures.len() >= self.max_failures
    }

    pub(super) fn add(&mut self, outcome: Outcome<V>) {
        self.progress.written += outcome.written;
        self.progress.not_applied += outcome.not_applied;
        self.progress.retries += outcome.retries;
        self.progress.failed += outcome.failures.len() as u64;
        self.is_closed |= outcome.failures.iter().any(|failure| failure.error.kind() == ErrorKind::Closed);
        self.failures.extend(outcome.failures);
        self.notify_after(PROGRESS_INTERVAL);
    }

    pub(super) fn finish(mut self, stopped_early: bool) -> Report<V> {
        self.notify_after(Duration::ZERO);
        self.failures.sort_unstable_by_key(|failure| failure.index);
        let Progress { written, not_applied, .. } = self.progress;
        Report { written, not_applied, failures: self.failures, stopped_early }
    }

    fn notify_after(&mut self, interval: Duration) {
        let Some(observer) = &mut self.observer else { return };
        let elapsed = self.started.elapsed();
        if elapsed >= self.progress.elapsed + interval {
            self.progress.elapsed = elapsed;
            observer(self.progress);
        }
    }
}
