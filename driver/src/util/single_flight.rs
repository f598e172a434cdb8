use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, WeakShared};
use parking_lot::Mutex;

type Flights<K, V> = Mutex<HashMap<K, WeakShared<BoxFuture<'static, V>>>>;

/// Lets callers who want the same thing at once share one piece of work, which lasts while any of them waits.
pub(crate) struct SingleFlight<K, V>(Arc<Flights<K, V>>);

impl<K: Clone + Eq + Hash + Send + 'static, V: Clone + Send + Sync + 'static> SingleFlight<K, V> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn join(&self, key: K, start: impl FnOnce() -> BoxFuture<'static, V>) -> Shared<BoxFuture<'static, V>> {
        let mut flights = self.0.lock();
        if let Some(flight) = flights.get(&key).and_then(WeakShared::upgrade) {
            return flight;
        }
        let (entry, work) = (Entry(self.0.clone(), key.clone()), start());
        let flight = work.inspect(|_| drop(entry)).boxed().shared();
        flights.extend(flight.downgrade().map(|weak| (key, weak)));
        flight
    }
}

/// Forgets a flight when it ends or is abandoned.
struct Entry<K: Eq + Hash, V>(Arc<Flights<K, V>>, K);

impl<K: Eq + Hash, V> Drop for Entry<K, V> {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn shares_work_and_leaves_nothing_behind() {
        let flights = SingleFlight::new();
        let first = flights.join("key", || async { 1 }.boxed());
        let second = flights.join("key", || async { 2 }.boxed());
        drop(first);
        assert_eq!(second.await, 1);
        drop(flights.join("key", || async { 3 }.boxed()));
        assert!(flights.0.lock().is_empty());
        assert_eq!(flights.join("key", || async { 4 }.boxed()).await, 4);
    }
}
