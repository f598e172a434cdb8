//! What the connections to one node share. All but `in_flight` is written once a batch, not once a request.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Histogram;
use super::spares::Spares;

#[derive(Debug)]
#[repr(align(64))] // Keeps the Arc's count, which every request changes, out of the fields' cache lines.
pub(crate) struct Vitals {
    pub(crate) in_flight: AtomicUsize,
    /// The most in flight since the owner last reset this.
    pub(crate) peak: AtomicUsize,
    /// The owner is notified of traffic while more than this is in flight.
    pub(crate) alert_above: AtomicUsize,
    /// Requests that wait for room. While there are any, the owner is notified of all traffic.
    pub(crate) queued: AtomicUsize,
    /// Tells the owner to look at its connections.
    pub(crate) changed: Notify,
    pub(crate) meter: Mutex<Meter>,
    pub(crate) spares: Spares,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Meter {
    pub(crate) requests: u64,
    pub(crate) bytes_sent: u64,
    pub(crate) bytes_received: u64,
    pub(crate) connections_opened: u64,
    pub(crate) histogram: Histogram,
    average_micros: f64,
    samples: u64,
    sampled: Option<Instant>,
}

/// How fast a node has answered of late.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Latency {
    /// A moving average, in which recent replies weigh most.
    pub average: Duration,
    /// How many replies have been measured.
    pub samples: u64,
    /// The time since the last of them.
    pub age: Duration,
}

impl Vitals {
    pub(crate) fn new() -> Self {
        Self {
            in_flight: AtomicUsize::new(0),
            peak: AtomicUsize::new(0),
            alert_above: AtomicUsize::new(usize::MAX),
            queued: AtomicUsize::new(0),
            changed: Notify::new(),
            meter: Mutex::default(),
            spares: Spares::default(),
        }
    }

    pub(crate) fn latency(&self) -> Option<Latency> {
        let meter = self.meter.lock();
        let average = Duration::from_nanos((meter.average_micros * 1e3) as u64);
        Some(Latency { average, samples: meter.samples, age: meter.sampled?.elapsed() })
    }

    pub(super) fn on_traffic(&self) {
        let in_flight = self.in_flight.load(Relaxed);
        if in_flight > self.peak.load(Relaxed) {
            self.peak.store(in_flight, Relaxed);
        }
        if in_flight > self.alert_above.load(Relaxed) || self.queued.load(Relaxed) > 0 {
            self.changed.notify_one();
        }
    }
}

impl Meter {
    #[inline]
    pub(super) fn record(&mut self, elapsed: Duration, now: Instant, is_error: bool) {
        let micros = elapsed.as_secs() * 1_000_000 + u64::from(elapsed.subsec_micros());
        self.histogram.record(micros);
        // A node that rejects everything at once must not look fast.
        if is_error && micros as f64 <= self.average_micros.max(1e5) {
            return;
        }
        // The longer the average has gone without news, the less it is worth.
        let weight = match self.sampled.replace(now) {
            None => 1.0,
            Some(last) if last == now => 1.0 / 32.0,
            Some(last) => now.saturating_duration_since(last).as_secs_f64().clamp(1.0 / 32.0, 1.0),
        };
        self.average_micros += (micros as f64 - self.average_micros) * weight;
        self.samples += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fast_rejections_are_not_samples_and_old_averages_fade() {
        let (mut meter, start) = (Meter::default(), Instant::now());
        let at = |millis| start + Duration::from_millis(millis);
        meter.record(Duration::from_millis(50), at(50), false);
        meter.record(Duration::from_millis(1), at(51), true);
        assert_eq!((meter.average_micros, meter.samples, meter.histogram.count()), (50_000.0, 1, 2));
        meter.record(Duration::from_millis(2), at(10_002), false);
        assert_eq!(meter.average_micros, 2_000.0);
    }
}
