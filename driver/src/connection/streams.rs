//! The table of stream ids. An id is free again only once its reply has come, whatever became of its caller.

use std::task::Waker;
use std::time::Duration;

use tokio::time::Instant;

use super::Reply;

/// Id 0 is left to the server's own errors, and the last one to probes.
pub(crate) const MAX_STREAMS: usize = PROBE_STREAM as usize - 1;
pub(super) const PROBE_STREAM: i16 = i16::MAX;

/// A younger orphan is most likely a cancelled request whose reply is on its way.
const STALE_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Streams {
    slots: Vec<Slot>,
    free: Vec<i16>,
    in_flight: usize,
    orphans: usize,
    /// The number of the batch that new requests join.
    batch: u64,
}

#[derive(Debug)]
#[repr(align(64))] // Each has a cache line to itself, as neighbours are used by different threads.
enum Slot {
    Free,
    Waiting(Waiter),
    Orphaned { sent: Instant },
    Replied(Reply),
}

#[derive(Debug)]
struct Waiter {
    waker: Option<Waker>,
    sent: Instant,
    alarm: Option<Instant>,
    has_rung: bool,
    batch: u64,
}

pub(super) enum Claim {
    Replied(Reply),
    Alarm,
    Waiting,
}

impl Streams {
    pub(super) fn new() -> Self {
        Self { slots: vec![Slot::Free], free: Vec::new(), in_flight: 0, orphans: 0, batch: 0 }
    }

    /// Requests that the node has yet to answer, orphans included.
    #[inline]
    pub(super) fn in_flight(&self) -> usize {
        self.in_flight
    }

    pub(super) fn orphans(&self) -> usize {
        self.orphans
    }

    #[inline]
    pub(super) fn open(&mut self, sent: Instant, watcher: Option<(Instant, &Waker)>) -> Option<i16> {
        let stream = self.free.pop().or_else(|| self.grow())?;
        let (alarm, waker) = watcher.map(|(alarm, waker)| (alarm, waker.clone())).unzip();
        self.slots[stream as usize] = Slot::Waiting(Waiter { waker, sent, alarm, has_rung: false, batch: self.batch });
        self.in_flight += 1;
        Some(stream)
    }

    /// Notes that every request so far may have reached the node.
    pub(super) fn end_batch(&mut self) {
        self.batch += 1;
    }

    pub(super) fn is_unsent(&self, stream: i16) -> bool {
        matches!(&self.slots[stream as usize], Slot::Waiting(waiter) if waiter.batch == self.batch)
    }

    /// Stores a reply and returns how long it took, or `None` if there is no such request.
    #[inline]
    pub(super) fn deliver(&mut self, mut reply: Reply, now: Instant, wakers: &mut Vec<Waker>) -> Option<Duration> {
        let stream = reply.header.stream;
        let slot = self.slots.get_mut(usize::try_from(stream).ok()?)?;
        let latency = match slot {
            Slot::Waiting(waiter) => {
                wakers.extend(waiter.waker.take());
                let latency = now.saturating_duration_since(waiter.sent);
                reply.latency = latency;
                *slot = Slot::Replied(reply);
                latency
            }
            &mut Slot::Orphaned { sent } => {
                *slot = Slot::Free;
                self.free.push(stream);
                self.orphans -= 1;
                now.saturating_duration_since(sent)
            }
            Slot::Free | Slot::Replied(_) => return None,
        };
        self.in_flight -= 1;
        Some(latency)
    }

    #[inline]
    pub(super) fn claim(&mut self, stream: i16, waker: &Waker) -> Claim {
        let slot = &mut self.slots[stream as usize];
        if let Slot::Waiting(waiter) = slot {
            waiter.waker.get_or_insert_with(|| waker.clone()).clone_from(waker);
            return if std::mem::take(&mut waiter.has_rung) { Claim::Alarm } else { Claim::Waiting };
        }
        let Slot::Replied(reply) = std::mem::replace(slot, Slot::Free) else { return Claim::Waiting };
        self.free.push(stream);
        Claim::Replied(reply)
    }

    pub(super) fn abandon(&mut self, stream: i16) -> Option<Waker> {
        let slot = &mut self.slots[stream as usize];
        let Slot::Waiting(waiter) = std::mem::replace(slot, Slot::Free) else {
            self.free.push(stream);
            return None;
        };
        *slot = Slot::Orphaned { sent: waiter.sent };
        self.orphans += 1;
        waiter.waker
    }

    /// Rings the alarms that are due, and returns the time of the next.
    pub(super) fn ring(&mut self, now: Instant, wakers: &mut Vec<Waker>) -> Option<Instant> {
        let remaining = self.waiters().filter_map(|waiter| {
            if waiter.alarm.take_if(|alarm| *alarm <= now).is_some() {
                waiter.has_rung = true;
                wakers.extend(waiter.waker.take());
            }
            waiter.alarm
        });
        remaining.min()
    }

    pub(super) fn stale_orphans(&self, now: Instant) -> usize {
        self.slots.iter().filter(|slot| matches!(slot, Slot::Orphaned { sent } if *sent + STALE_AFTER <= now)).count()
    }

    pub(super) fn take_wakers(&mut self) -> Vec<Waker> {
        self.waiters().filter_map(|waiter| waiter.waker.take()).collect()
    }

    fn waiters(&mut self) -> impl Iterator<Item = &mut Waiter> {
        self.slots.iter_mut().filter_map(|slot| if let Slot::Waiting(waiter) = slot { Some(waiter) } else { None })
    }

    #[cold]
    fn grow(&mut self) -> Option<i16> {
        let stream = self.slots.len();
        (stream <= MAX_STREAMS).then(|| {
            self.slots.push(Slot::Free);
            stream as i16
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use ringwire_protocol::envelope::Header;

    use super::*;

    fn deliver(streams: &mut Streams, stream: i16) -> bool {
        let header = Header { version: 0x85, flags: 0, stream, opcode: 8, length: 0 };
        streams.deliver(Reply::new(header, Default::default()), Instant::now(), &mut Vec::new()).is_some()
    }

    #[test]
    fn an_abandoned_id_is_free_only_after_its_reply() {
        let (mut streams, now) = (Streams::new(), Instant::now());
        let abandoned = streams.open(now, None).unwrap();
        streams.abandon(abandoned);
        assert_ne!(streams.open(now, None), Some(abandoned));
        assert_eq!((streams.stale_orphans(now), streams.stale_orphans(now + STALE_AFTER)), (0, 1));

        assert!(deliver(&mut streams, abandoned));
        assert_eq!((streams.in_flight(), streams.orphans()), (1, 0));
        assert_eq!(streams.open(now, None), Some(abandoned));
        assert!(matches!(streams.claim(abandoned, Waker::noop()), Claim::Waiting));
    }

    #[test]
    fn never_hands_out_a_reserved_id() {
        let (mut streams, now) = (Streams::new(), Instant::now());
        let ids: BTreeSet<_> = std::iter::from_fn(|| streams.open(now, None)).collect();
        assert_eq!((ids.len(), ids.first(), ids.last()), (MAX_STREAMS, Some(&1), Some(&(PROBE_STREAM - 1))));
    }

    #[test]
    fn refuses_replies_that_nobody_asked_for() {
        let mut streams = Streams::new();
        let stream = streams.open(Instant::now(), None).unwrap();
        assert_eq!([-2, 0, 7, stream, stream].map(|id| deliver(&mut streams, id)), [false, false, false, true, false]);
    }

    #[test]
    fn an_alarm_rings_once() {
        let (mut streams, now) = (Streams::new(), Instant::now());
        let later = now + Duration::from_secs(1);
        let [due, _] = [now, later].map(|alarm| streams.open(now, Some((alarm, Waker::noop()))).unwrap());
        assert_eq!(streams.ring(now, &mut Vec::new()), Some(later));
        assert!(matches!(streams.claim(due, Waker::noop()), Claim::Alarm));
        assert!(matches!(streams.claim(due, Waker::noop()), Claim::Waiting));
    }
}
