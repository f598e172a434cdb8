use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::SystemTime;

/// Shared by all sessions, so that writes from one process keep their order even if the clock steps back.
static LAST: AtomicI64 = AtomicI64::new(0);

#[inline]
pub(super) fn next_timestamp() -> i64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let now = (elapsed.as_secs() * 1_000_000 + u64::from(elapsed.subsec_micros())) as i64;
    let following = |last: i64| now.max(last + 1);
    let (Ok(last) | Err(last)) = LAST.fetch_update(Relaxed, Relaxed, |last| Some(following(last)));
    following(last)
}

#[cfg(test)]
mod tests {
    #[test]
    fn rises_strictly() {
        assert!((0..10_000).map(|_| super::next_timestamp()).collect::<Vec<_>>().is_sorted_by(|a, b| a < b));
    }
}
