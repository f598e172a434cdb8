use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::stream::{self, BoxStream, Stream, StreamExt};
use tokio::sync::broadcast::{Receiver, error::RecvError};
use tokio_util::sync::CancellationToken;

use super::Node;

/// A change to the nodes, as this session sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeEvent {
    /// The node has joined the cluster.
    Added(Node),
    /// The node has left the cluster.
    Removed(Node),
    /// The node was down, and is connected again.
    Up(Node),
    /// The node has no connection, and an attempt to open one has failed.
    Down(Node),
    /// This many events were dropped because the stream was not read. The session's `cluster()` has the present state.
    Missed(u64),
}

/// The stream that [`Session::events`](crate::Session::events) returns. It ends when the session does.
#[must_use = "streams do nothing unless polled"]
pub struct NodeEvents(BoxStream<'static, NodeEvent>);

impl NodeEvents {
    pub(super) fn new(receiver: Receiver<NodeEvent>, stop: CancellationToken) -> Self {
        let events = stream::unfold(receiver, |mut receiver| async move {
            match receiver.recv().await {
                Ok(event) => Some((event, receiver)),
                Err(RecvError::Lagged(count)) => Some((NodeEvent::Missed(count), receiver)),
                Err(RecvError::Closed) => None,
            }
        });
        Self(events.take_until(stop.cancelled_owned()).fuse().boxed())
    }
}

impl Stream for NodeEvents {
    type Item = NodeEvent;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<NodeEvent>> {
        self.0.poll_next_unpin(cx)
    }
}

impl fmt::Debug for NodeEvents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NodeEvents").finish_non_exhaustive()
    }
}
