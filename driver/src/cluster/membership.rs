//! Turns what discovery found into nodes, keeping each pool whose node has not moved.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::discovery::{Discovery, NodeInfo, confirm_cluster};
use super::{Cluster, Distance, Node, Topology};
use crate::connection::Target;
use crate::pool::{Pool, Upkeep};
use crate::types::Uuid;
use crate::{Error, ErrorKind, Result};

pub(super) struct Membership {
    topology: Arc<Topology>,
    cluster_name: Arc<str>,
    pub(super) local_dc: String,
    /// Nodes that were reached through an address of our own, which is kept in place of the one they advertise.
    dialled: HashSet<Uuid>,
}

impl Membership {
    pub(super) fn new(
        topology: Arc<Topology>,
        discovery: &Discovery,
        contacts: &[Target],
        control: &Target,
    ) -> Result<Self> {
        let datacenters: BTreeSet<_> = discovery.nodes().map(|node| node.datacenter.as_str()).collect();
        let local_dc = match &topology.settings.local_dc {
            Some(name) if datacenters.contains(name.as_str()) => name,
            Some(name) => {
                let known = datacenters.into_iter().collect::<Vec<_>>().join(", ");
                let message = format!("local_dc is {name:?}, but the cluster's data centres are: {known}");
                return Err(Error::new(ErrorKind::Config, message));
            }
            // The first contact point decides, even if another was quicker to answer.
            None => {
                let peer = |contact: &Target| discovery.peers.iter().find(|peer| peer.advertised == contact.address);
                let earlier = contacts.iter().take_while(|contact| *contact != control).find_map(peer);
                &earlier.unwrap_or(&discovery.local).datacenter
            }
        };
        let cluster_name = discovery.cluster_name.as_str().into();
        Ok(Self { cluster_name, local_dc: local_dc.clone(), topology, dialled: HashSet::new() })
    }

    /// The nodes in order of host id. Pools are started for those that need one.
    pub(super) fn nodes(&mut self, before: &Cluster, discovery: &Discovery, control: &Target) -> Vec<Node> {
        let mut infos: Vec<_> = discovery.nodes().collect();
        // A node that has moved may be listed twice. Its own word comes first, then the row that fits what we see.
        infos.sort_by_cached_key(|info| {
            let is_doubtful = |old: &Node| old.is_up() != (old.info().advertised == info.advertised);
            (info.host_id.as_u128(), **info != discovery.local, before.node(info.host_id).is_some_and(is_doubtful))
        });
        infos.dedup_by_key(|info| info.host_id);
        self.dialled.retain(|host_id| before.node(*host_id).is_some());
        let node = |info: &NodeInfo| {
            let old = before.node(info.host_id);
            let target = self.target(info, old, (info.host_id == discovery.local.host_id).then_some(control));
            self.node(info, target, old)
        };
        infos.into_iter().map(node).collect()
    }

    fn target(&mut self, info: &NodeInfo, old: Option<&Node>, control: Option<&Target>) -> Target {
        // Older servers list no ports, so a new one counts only for a node that is down at the one it advertised.
        let has_left_its_port = |old: &Node| {
            !old.is_up() && old.address() == old.info().advertised && old.address().port() != info.advertised.port()
        };
        let unmoved = old.filter(|old| old.info().advertised.ip() == info.advertised.ip() && !has_left_its_port(old));
        match (unmoved, control) {
            (Some(old), Some(_)) if old.is_up() => old.pool().target.clone(),
            (_, Some(control)) => {
                self.dialled.insert(info.host_id);
                control.clone()
            }
            (Some(old), None) if self.dialled.contains(&info.host_id) => old.pool().target.clone(),
            (_, None) => {
                self.dialled.remove(&info.host_id);
                Target { address: (self.topology.settings.translator.0)(info.advertised), name: None }
            }
        }
    }

    fn node(&self, info: &NodeInfo, target: Target, old: Option<&Node>) -> Node {
        let in_local_dc = info.datacenter == self.local_dc;
        let same_place = old.filter(|old| old.pool().target == target);
        let candidate = match same_place {
            Some(old) if old.info() == info => old.clone(),
            _ => Node::new(info.clone(), in_local_dc, Distance::Ignored, Pool::ignored(target.clone())),
        };
        let (distance, settings) = ((self.topology.hooks.distance)(&candidate), &self.topology.settings);
        let pool = match (same_place, distance) {
            (Some(old), _) if old.distance() == distance => old.pool().clone(),
            (_, Distance::Local) => Pool::start(target, settings.local_pool, self.upkeep(info.host_id)),
            (_, Distance::Remote) => Pool::start(target, settings.remote_pool, self.upkeep(info.host_id)),
            (_, Distance::Ignored) => Pool::ignored(target),
        };
        Node::new(info.clone(), in_local_dc, distance, pool)
    }

    fn upkeep(&self, host_id: Uuid) -> Upkeep {
        let topology = self.topology.clone();
        let (name, timeout) = (self.cluster_name.clone(), topology.connector.settings.connect_timeout);
        Upkeep {
            connector: topology.connector.clone(),
            version: topology.version(),
            backoff: topology.settings.reconnection,
            on_reachable: Box::new(move |is_reachable| topology.on_reachable(host_id, is_reachable)),
            vet: Arc::new(move |connection| Box::pin(confirm_cluster(connection, name.clone(), timeout))),
        }
    }
}
