//! Waits until the nodes have the same schema.

use std::collections::HashSet;
use std::time::Duration;

use ringwire_protocol::request::Message;
use tokio::time::{Instant, sleep, timeout_at};

use super::system_table::{query, rows};
use super::{Node, NodeStatus, Topology};
use crate::connection::Reply;
use crate::types::Uuid;
use crate::util::after;
use crate::{Error, ErrorKind, Result};

const LOCAL: &str = "SELECT host_id, schema_version FROM system.local WHERE key='local'";
const PEERS: &str = "SELECT host_id, schema_version FROM system.peers";
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// By then a silent node counts as stalled, and another is asked.
const QUESTION_TIMEOUT: Duration = Duration::from_secs(4);

impl Topology {
    /// Asks the `coordinator` of a change while it is up, since another node may not have heard of the change yet.
    pub(crate) async fn await_schema_agreement(&self, coordinator: Option<&Node>) -> Result<()> {
        let timeout = self.settings.schema_agreement_timeout;
        if timeout.is_zero() {
            return Ok(());
        }
        let deadline = after(Instant::now(), timeout);
        let mut obstacle = "no node has answered".to_owned();
        while Instant::now() < deadline {
            if self.connector.tasks.is_stopped() {
                return Err(Error::closed());
            }
            let cluster = self.snapshot();
            let witness = coordinator.into_iter().chain(cluster.nodes()).find(|node| node.is_up());
            if let Some(witness) = witness {
                let limit = deadline.min(Instant::now() + QUESTION_TIMEOUT);
                match timeout_at(limit, self.count_versions(witness, limit)).await {
                    Ok(Ok(0 | 1)) => return Ok(()),
                    Ok(Ok(count)) => obstacle = format!("the nodes have {count} versions"),
                    Ok(Err(error)) => obstacle = error.to_string(),
                    Err(_) => {}
                }
            }
            sleep(POLL_INTERVAL).await;
        }
        Err(Error::new(ErrorKind::Timeout, format!("no schema agreement within {timeout:?}: {obstacle}")))
    }

    async fn count_versions(&self, witness: &Node, limit: Instant) -> Result<usize> {
        let (local, peers) = tokio::try_join!(self.ask(witness, LOCAL, limit), self.ask(witness, PEERS, limit))?;
        let cluster = self.snapshot();
        let mut versions: HashSet<Uuid> = rows(&local)?.iter().filter_map(|row| row.get("schema_version")).collect();
        for row in rows(&peers)? {
            if row.get("host_id").and_then(|host_id| cluster.node(host_id)).is_some_and(|node| self.must_agree(node)) {
                versions.extend(row.get::<Uuid>("schema_version"));
            }
        }
        Ok(versions.len())
    }

    /// A node that is down catches up when it returns. One that is ignored may still be a replica for our requests.
    fn must_agree(&self, node: &Node) -> bool {
        match node.status() {
            NodeStatus::Up => true,
            NodeStatus::Stalled => false,
            NodeStatus::Down | NodeStatus::Ignored => node.in_local_dc() && !self.down.lock().contains(&node.host_id()),
        }
    }

    async fn ask(&self, node: &Node, text: &str, limit: Instant) -> Result<Reply> {
        node.pool().send(Message::from(query(text)).to_envelope(self.version()), limit, true).await?.await
    }
}
