//! The task behind a connection: it reads replies, writes requests in batches, and keeps the one timer.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use ringwire_protocol::request::{Message, Request};
use ringwire_protocol::response::Response;
use tokio::time::{Instant, Sleep, sleep_until};

use super::connector::{EventHandler, Role};
use super::exchange::Delivery;
use super::liveness::{Action, Heartbeat, Liveness};
use super::pacing::Pacing;
use super::streams::PROBE_STREAM;
use super::wire::{MAX_KEPT_OUTPUT, Wire};
use super::{Connection, Outbox, Reply};
use crate::{Error, ErrorKind, Result};

const READS_PER_TURN: usize = 4;
/// The stream table is searched for alarms at most this often.
const ALARM_RESOLUTION: Duration = Duration::from_millis(2);
const ORPHAN_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Io {
    connection: Arc<Connection>,
    wire: Wire,
    liveness: Liveness,
    is_probing: bool,
    timer: Pin<Box<Sleep>>,
    max_orphans: usize,
    on_event: Option<EventHandler>,
    session_replies: Arc<AtomicU64>,
    pacing: Pacing,
    /// Large requests that have left the outbox, and wait for the wire.
    large: VecDeque<Vec<u8>>,
    // These are kept only for their allocations.
    batch: Outbox,
    replies: Vec<Reply>,
    wakers: Vec<Waker>,
}

impl Io {
    pub(super) fn new(
        connection: Arc<Connection>,
        wire: Wire,
        role: Role,
        heartbeat: Heartbeat,
        session_replies: Arc<AtomicU64>,
    ) -> Self {
        let liveness = Liveness::new(heartbeat, Instant::now());
        Self {
            connection,
            wire,
            timer: Box::pin(sleep_until(liveness.due())),
            liveness,
            is_probing: false,
            // Orphans take up capacity, so a small connection cannot spare many.
            max_orphans: role.max_orphans.min(role.capacity / 2),
            on_event: role.on_event,
            session_replies,
            pacing: Pacing::default(),
            large: VecDeque::new(),
            batch: Outbox::default(),
            replies: Vec::new(),
            wakers: Vec::new(),
        }
    }

    fn turn(&mut self, cx: &mut Context<'_>) -> Result<()> {
        self.read(cx)?;
        let next_alarm = self.write(cx)?;
        if self.pacing.wake_slice(Instant::now) {
            cx.waker().wake_by_ref();
        }
        self.keep_time(cx, next_alarm)
    }

    fn read(&mut self, cx: &mut Context<'_>) -> Result<()> {
        for _ in 0..READS_PER_TURN {
            match self.wire.poll_receive(cx, &mut self.replies) {
                Poll::Pending => return Ok(()),
                Poll::Ready(Ok((length, now))) => self.deliver(length, now)?,
                Poll::Ready(Err(error)) => return self.deliver(0, Instant::now()).and(Err(error)),
            }
        }
        cx.waker().wake_by_ref();
        Ok(())
    }

    fn deliver(&mut self, length: usize, now: Instant) -> Result<()> {
        let (connection, vitals) = (&*self.connection, &*self.connection.vitals);
        let unsolicited: Vec<_> =
            self.replies.extract_if(.., |reply| !(1..PROBE_STREAM).contains(&reply.header.stream)).collect();
        let Delivery { answered, in_flight, stray } =
            connection.deliver(&mut self.replies, length, now, &mut self.pacing.answered)?;
        self.session_replies.fetch_add(answered as u64, Relaxed);
        self.liveness.on_read(now, in_flight > 0);
        vitals.on_traffic();
        if connection.is_stalled() {
            connection.is_stalled.store(false, Relaxed);
            vitals.changed.notify_one();
        }
        unsolicited.iter().try_for_each(|reply| self.handle_unsolicited(reply))?;
        stray.map_or(Ok(()), |stream| Err(stray_reply(stream)))
    }

    #[cold]
    fn handle_unsolicited(&mut self, reply: &Reply) -> Result<()> {
        if reply.header.stream == PROBE_STREAM && std::mem::take(&mut self.is_probing) {
            return Ok(());
        }
        // The server's code is dropped: it would claim to say what became of each request on the connection.
        let fatal =
            |error: Error| Error::new(ErrorKind::Protocol, error.message()).context("the node ended the connection");
        match (reply.response().map_err(fatal)?, &self.on_event) {
            (Response::Event(event), Some(on_event)) => on_event(*event),
            (Response::Event(_), None) => {}
            _ => return Err(stray_reply(reply.header.stream)),
        }
        Ok(())
    }

    /// Returns the time of the next alarm, which is read under the same lock.
    fn write(&mut self, cx: &mut Context<'_>) -> Result<Option<Instant>> {
        let is_writable = self.poll_send(cx)?.is_ready();
        let decide = |waiting| self.pacing.pickup(waiting, is_writable);
        let next_alarm = self.connection.pick_up(&mut self.batch, cx.waker(), decide)?;
        if self.batch.count == 0 {
            return Ok(next_alarm);
        }

        let length = self.wire.queue(&mut self.batch.envelopes);
        self.large.extend(self.batch.large.drain(..));
        self.connection.vitals.on_traffic();
        let sending = self.poll_send(cx);

        let mut meter = self.connection.vitals.meter.lock();
        meter.requests += self.batch.count as u64;
        meter.bytes_sent += length as u64;
        drop(meter);
        (self.batch.count, self.batch.large_bytes) = (0, 0);
        self.batch.envelopes.shrink_to(MAX_KEPT_OUTPUT);
        self.liveness.on_request(Instant::now());
        let _ = sending?;
        Ok(next_alarm)
    }

    /// Large requests are framed one at a time, so that one warm buffer serves them all.
    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        loop {
            ready!(self.wire.poll_send(cx))?;
            let Some(mut envelope) = self.large.pop_front() else { return Poll::Ready(Ok(())) };
            let length = self.wire.queue(&mut envelope);
            self.connection.vitals.spares.keep(envelope);
            self.connection.vitals.meter.lock().bytes_sent += length as u64;
        }
    }

    /// The timer is only ever moved earlier, or set again when it fires, so that a request rarely touches it.
    fn keep_time(&mut self, cx: &mut Context<'_>, next_alarm: Option<Instant>) -> Result<()> {
        let due = next_alarm.map_or(self.liveness.due(), |alarm| alarm.min(self.liveness.due()));
        if due + ALARM_RESOLUTION < self.timer.deadline() {
            self.timer.as_mut().reset(due);
        }
        if self.timer.as_mut().poll(cx).is_ready() {
            let now = Instant::now();
            // The timer fires within a second of any request, so an idle connection holds no spares.
            self.connection.vitals.spares.free();
            let next = self.check_streams(now);
            self.check_liveness(now)?;
            let next = next.map_or(self.liveness.due(), |next| next.min(self.liveness.due()));
            self.timer.as_mut().reset(next.max(now + ALARM_RESOLUTION));
            cx.waker().wake_by_ref();
        }
        Ok(())
    }

    /// Returns when to look again.
    fn check_streams(&mut self, now: Instant) -> Option<Instant> {
        let mut state = self.connection.state.lock();
        state.next_alarm = state.streams.ring(now, &mut self.wakers);
        let is_worn = state.streams.orphans() > self.max_orphans && state.streams.stale_orphans(now) > self.max_orphans;
        let orphan_check = (state.streams.in_flight() > 0).then(|| now + ORPHAN_CHECK_INTERVAL);
        let next = state.next_alarm.into_iter().chain(orphan_check).min();
        drop(state);
        self.wakers.drain(..).for_each(Waker::wake);
        if is_worn && !self.connection.is_worn.swap(true, Relaxed) {
            self.connection.vitals.changed.notify_one();
        }
        next
    }

    fn check_liveness(&mut self, now: Instant) -> Result<()> {
        match self.liveness.on_time(now) {
            Some(Action::Probe) if !self.is_probing => {
                self.is_probing = true;
                let mut probe = Vec::new();
                Message::from(Request::Options).write(self.connection.version, PROBE_STREAM, &mut probe);
                self.wire.queue(&mut probe);
            }
            Some(Action::Stall) => {
                self.connection.is_stalled.store(true, Relaxed);
                self.connection.vitals.changed.notify_one();
            }
            Some(Action::Close) => {
                let message = format!("no reply to a heartbeat within {:?}", self.liveness.timeout());
                return Err(Error::new(ErrorKind::Connection, message));
            }
            Some(Action::Probe) | None => {}
        }
        Ok(())
    }
}

impl Future for Io {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Err(reason) = self.turn(cx) else { return Poll::Pending };
        self.connection.close(reason);
        self.wire.shut_down(cx);
        Poll::Ready(())
    }
}

impl Drop for Io {
    fn drop(&mut self) {
        self.connection.vitals.spares.free();
        self.connection.close(Error::new(ErrorKind::Closed, "the session's runtime has shut down"));
    }
}

fn stray_reply(stream: i16) -> Error {
    Error::new(ErrorKind::Protocol, format!("a reply came on stream {stream}, where no request waits"))
}
