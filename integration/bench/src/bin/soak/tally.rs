//! Counts of what happened, and the violations.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use ringwire::metrics::State;
use ringwire::{Error, ErrorKind};
use ringwire_bench::report::Table;

const MOST_VIOLATIONS_SHOWN: u64 = 50;

pub(crate) struct Tally {
    start: Instant,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    requests: BTreeMap<String, Outcomes>,
    events: BTreeMap<String, u64>,
    violations: u64,
}

#[derive(Default)]
struct Outcomes {
    succeeded: u64,
    failed: u64,
    cancelled: u64,
}

impl Tally {
    pub(crate) fn new() -> Self {
        Self { start: Instant::now(), counts: Mutex::default() }
    }

    pub(crate) fn log(&self, message: impl Display) {
        let seconds = self.start.elapsed().as_secs();
        eprintln!("{:3}:{:02} {message}", seconds / 60, seconds % 60);
    }

    /// Returns how often the event has happened.
    pub(crate) fn count(&self, event: String) -> u64 {
        let mut counts = self.counts();
        let count = counts.events.entry(event).or_default();
        *count += 1;
        *count
    }

    /// `None` is a request that was cancelled.
    pub(crate) fn request<T>(&self, what: String, outcome: Option<&Result<T, Error>>) {
        if let Some(Err(error)) = outcome {
            let is_first = self.count(format!("errors: {}", error.kind())) == 1;
            if !follows_from_a_fault(error.kind()) {
                self.violation(format_args!("{what} failed as no fault explains: {error:?}"));
            } else if is_first {
                self.log(format_args!("the first error of its kind, in {what}: {error:?}"));
            }
        }
        let mut counts = self.counts();
        let outcomes = counts.requests.entry(what).or_default();
        match outcome {
            Some(Ok(_)) => outcomes.succeeded += 1,
            Some(Err(_)) => outcomes.failed += 1,
            None => outcomes.cancelled += 1,
        }
    }

    pub(crate) fn add_session(&self, state: &State) {
        let counts = [
            ("retries", state.retries),
            ("speculations", state.speculations),
            ("statements prepared again", state.prepared_cache.reprepares),
            ("connections opened", state.nodes.iter().map(|node| node.connections_opened).sum()),
        ];
        self.counts().events.extend(counts.map(|(what, count)| (format!("session: {what}"), count)));
    }

    pub(crate) fn violation(&self, message: impl Display) {
        let mut counts = self.counts();
        counts.violations += 1;
        if counts.violations <= MOST_VIOLATIONS_SHOWN {
            self.log(format_args!("VIOLATION: {message}"));
        }
    }

    pub(crate) fn violations(&self) -> u64 {
        self.counts().violations
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Any other kind means a reply that is garbled or misplaced, or a statement that went stale.
fn follows_from_a_fault(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    matches!(kind, Connection | Timeout | Busy | NoNodes | Unavailable | Overloaded | Server)
        || matches!(kind, ReadTimeout | WriteTimeout | ReadFailure | WriteFailure)
}

impl Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.counts();
        let mut requests = Table::new(&["request", "succeeded", "failed", "cancelled"]);
        for (what, Outcomes { succeeded, failed, cancelled }) in &counts.requests {
            requests.add([what.clone(), succeeded.to_string(), failed.to_string(), cancelled.to_string()]);
        }
        let mut events = Table::new(&["event", "count"]);
        for (event, count) in &counts.events {
            events.add([event.clone(), count.to_string()]);
        }
        write!(f, "\n{requests}\n{events}")
    }
}
