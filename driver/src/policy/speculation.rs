use std::time::Duration;

/// When a slow request is also sent to another node. The first reply wins.
///
/// Only idempotent statements with no `IF` clause are. The default is one more node after 2.5 s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Speculation {
    pub(crate) delay: Duration,
    pub(crate) extra_attempts: u32,
}

impl Speculation {
    /// Asks one more node each time that `delay` passes without a reply, up to `extra_attempts` times.
    pub const fn after(delay: Duration, extra_attempts: u32) -> Self {
        Self { delay, extra_attempts }
    }

    /// Waits for the first node, however slow.
    pub const fn never() -> Self {
        Self::after(Duration::MAX, 0)
    }
}

impl Default for Speculation {
    fn default() -> Self {
        Self::after(Duration::from_millis(2500), 1)
    }
}
