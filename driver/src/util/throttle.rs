use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Keeps a kind of log line to so many in each period.
#[derive(Debug)]
pub(crate) struct Throttle {
    limit: u32,
    period: Duration,
    window: Mutex<Option<(Instant, u32)>>,
}

impl Throttle {
    pub(crate) const fn new(limit: u32, period: Duration) -> Self {
        Self { limit, period, window: Mutex::new(None) }
    }

    pub(crate) fn admits(&self, now: Instant) -> bool {
        let mut window = self.window.lock();
        let (end, count) = window.filter(|(end, _)| now < *end).unwrap_or((now + self.period, 0));
        *window = Some((end, count.saturating_add(1)));
        count < self.limit
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn admits_so_many_in_each_period() {
        let (throttle, start) = (Throttle::new(2, Duration::from_secs(10)), Instant::now());
        let admitted = [0, 1, 2, 9, 10].map(|second| throttle.admits(start + Duration::from_secs(second)));
        assert_eq!(admitted, [true, true, false, false, true]);
    }
}
