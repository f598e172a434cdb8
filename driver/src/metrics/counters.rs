use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::ErrorKind;

/// A session's counts of things that a plain, successful request never does.
#[derive(Debug, Default)]
pub(crate) struct Counters {
    errors: [Counter; ErrorKind::ALL.len()],
    pub(crate) retries: Counter,
    pub(crate) retries_denied: Counter,
    pub(crate) speculations: Counter,
    pub(crate) speculations_won: Counter,
    pub(crate) prepares: Counter,
    pub(crate) reprepares: Counter,
}

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counters {
    pub(crate) fn count_error(&self, kind: ErrorKind) {
        self.errors[kind as usize].add_one();
    }

    pub(crate) fn errors(&self) -> Vec<(ErrorKind, u64)> {
        ErrorKind::ALL.iter().copied().zip(self.errors.iter().map(Counter::value)).collect()
    }
}

impl Counter {
    pub(crate) fn add_one(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub(crate) fn value(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
