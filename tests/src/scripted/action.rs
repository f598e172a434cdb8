//! What a test sees of a request, and what it can have a node do about it.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::wire::{Reply, Request};

/// A request, with where and when it arrived.
#[derive(Clone, Debug)]
pub struct Seen {
    /// The index of the node.
    pub node: usize,
    /// The number of the connection, unique in the cluster.
    pub connection: usize,
    /// When the node read it.
    pub at: Instant,
    pub(super) request: Request,
}

impl Seen {
    /// Whether it runs a statement of the application's, and not one that the driver needs for itself.
    pub fn is_application(&self) -> bool {
        self.opcode.is_statement() && !self.is_system_read() && !self.text().starts_with("USE ")
    }

    /// Whether it reads a system table.
    pub fn is_system_read(&self) -> bool {
        self.text().contains(" FROM system")
    }
}

impl Deref for Seen {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.request
    }
}

/// What a node does with one request. The default is to answer at once, as Cassandra would.
#[derive(Clone, Default)]
pub struct Action {
    pub(super) reply: Option<Reply>,
    pub(super) timing: Timing,
    pub(super) edit: Option<(Stage, Edit)>,
    pub(super) split_at: Option<usize>,
    pub(super) closes: bool,
}

/// How far a reply has been encoded when a test edits it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The body, before compression. Lengths and checksums will match the edit.
    Body,
    /// The header and the body. Checksums will match the edit.
    Envelope,
    /// The bytes that go on the wire.
    Wire,
}

type Edit = Arc<dyn Fn(&mut Vec<u8>) + Send + Sync>;

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Timing {
    #[default]
    Now,
    After(Duration),
    OnRelease,
    Never,
}

impl Action {
    /// Answers as Cassandra would.
    pub fn answer() -> Self {
        Self::default()
    }

    /// Answers when the test calls [`release`](crate::ScriptedCluster::release).
    pub fn hold() -> Self {
        Self { timing: Timing::OnRelease, ..Self::default() }
    }

    /// Never answers.
    pub fn ignore() -> Self {
        Self { timing: Timing::Never, ..Self::default() }
    }

    /// Closes the connection in place of an answer.
    pub fn hang_up() -> Self {
        Self::answer().edit(Stage::Wire, Vec::clear).then_close()
    }

    /// Acts after a delay, and serves other requests meanwhile.
    pub fn after(self, delay: Duration) -> Self {
        Self { timing: Timing::After(delay), ..self }
    }

    /// Changes the reply's bytes.
    pub fn edit(self, stage: Stage, edit: impl Fn(&mut Vec<u8>) + Send + Sync + 'static) -> Self {
        Self { edit: Some((stage, Arc::new(edit))), ..self }
    }

    /// Pauses after this many bytes on the wire, so that the client reads the reply in two parts.
    pub fn split_at(self, offset: usize) -> Self {
        Self { split_at: Some(offset), ..self }
    }

    /// Closes the connection after the reply.
    pub fn then_close(self) -> Self {
        Self { closes: true, ..self }
    }

    pub(super) fn apply(&self, now: Stage, mut bytes: Vec<u8>) -> Vec<u8> {
        if let Some((_, edit)) = self.edit.as_ref().filter(|(stage, _)| *stage == now) {
            edit(&mut bytes);
        }
        bytes
    }
}

impl From<Reply> for Action {
    fn from(reply: Reply) -> Self {
        Self { reply: Some(reply), ..Self::default() }
    }
}

impl fmt::Debug for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Action").field("reply", &self.reply).field("timing", &self.timing).finish_non_exhaustive()
    }
}
