//! The task's side of a connection's lock: it takes requests in batches, and hands replies to their callers.

use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use ringwire_protocol::envelope::opcode;
use tokio::time::Instant;

use super::{Connection, Outbox, Reply};
use crate::Result;

/// What the task may do about the requests that wait to be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pickup {
    /// Take them.
    Now,
    /// Leave them and come back at once, with no need of a wake-up.
    Soon,
    /// Leave them until the socket takes more.
    Later,
}

pub(super) struct Delivery {
    pub(super) answered: usize,
    pub(super) in_flight: usize,
    /// The stream id of a reply that no request waited for.
    pub(super) stray: Option<i16>,
}

impl Connection {
    /// Swaps the waiting requests into the empty `batch`, if there are any and `decide`, told how many, says so.
    /// The next request or the close wakes `task`. Returns the time of the next alarm.
    pub(super) fn pick_up(
        &self,
        batch: &mut Outbox,
        task: &Waker,
        decide: impl FnOnce(usize) -> Pickup,
    ) -> Result<Option<Instant>> {
        let mut state = self.state.lock();
        if let Some(reason) = &state.closed {
            return Err(reason.clone());
        }
        let (next_alarm, waiting) = (state.next_alarm, state.outbox.count);
        let pickup = if waiting == 0 { Pickup::Later } else { decide(waiting) };
        if pickup == Pickup::Soon {
            drop(state);
            task.wake_by_ref();
            return Ok(next_alarm);
        }
        state.task.get_or_insert_with(|| task.clone());
        if pickup == Pickup::Now {
            std::mem::swap(&mut state.outbox, batch);
            state.streams.end_batch();
        }
        Ok(next_alarm)
    }

    /// Fills the slots of `replies`, which came in `length` bytes. The caller wakes `wakers`, outside the lock.
    pub(super) fn deliver(
        &self,
        replies: &mut Vec<Reply>,
        length: usize,
        now: Instant,
        wakers: &mut Vec<Waker>,
    ) -> Result<Delivery> {
        let mut state = self.state.lock();
        if let Some(reason) = &state.closed {
            return Err(reason.clone());
        }
        let (before, mut meter, mut stray) = (state.streams.in_flight(), self.vitals.meter.lock(), None);
        meter.bytes_received += length as u64;
        for reply in replies.drain(..) {
            let header = reply.header;
            match state.streams.deliver(reply, now, wakers) {
                Some(latency) => meter.record(latency, now, header.opcode == opcode::ERROR),
                None => stray = Some(header.stream),
            }
        }
        let in_flight = state.streams.in_flight();
        self.in_flight.store(in_flight, Relaxed);
        self.vitals.in_flight.fetch_sub(before - in_flight, Relaxed);
        Ok(Delivery { answered: before - in_flight, in_flight, stray })
    }
}
