//! The control connection, which hears the cluster's events and reads its system tables.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use futures::stream::{FuturesUnordered, StreamExt};
use ringwire_protocol::event::{ALL_EVENTS, Event};
use ringwire_protocol::request::Request;
use tokio::time::{sleep, timeout};

use super::discovery::{Discovery, expect_cluster};
use crate::connection::{Connector, OwnedConnection, Role, Target, Vitals, is_version_refusal};
use crate::{Error, ErrorKind, ProtocolVersion, Result};

/// How long one node has to itself before the next is dialled too.
const HEAD_START: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub(crate) struct ContactPoint {
    host: String,
    port: u16,
}

impl ContactPoint {
    pub(crate) const DEFAULT_PORT: u16 = 9042;

    /// Reads `host`, `host:port`, an IPv6 address, or one in brackets with or without a port.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let (host, port) = match text.trim().rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, port.parse().ok()),
            _ => (text.trim(), Some(Self::DEFAULT_PORT)),
        };
        let host = host.trim_start_matches('[').trim_end_matches(']');
        let is_name = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        match port {
            Some(port @ 1..) if is_name || host.parse::<IpAddr>().is_ok() => Ok(Self { host: host.into(), port }),
            // It may be a URL with a password, so it is not quoted.
            _ => Err(Error::new(ErrorKind::Config, "a contact point must be host or host:port, with a port above 0")),
        }
    }

    async fn resolve(&self, connector: &Connector) -> Result<Vec<Target>> {
        if let Ok(address) = self.host.parse() {
            return Ok(vec![Target { address: SocketAddr::new(address, self.port), name: None }]);
        }
        let failure = |why: String| Error::new(ErrorKind::Connection, format!("cannot resolve {}: {why}", self.host));
        let (network, limit) = (&connector.settings.network, connector.settings.connect_timeout);
        match timeout(limit, network.resolve(&self.host, self.port)).await {
            Ok(Ok(addresses)) if addresses.is_empty() => Err(failure("it has no address".into())),
            Ok(Ok(addresses)) => {
                let target = |address| Target { address, name: Some(self.host.as_str().into()) };
                Ok(addresses.into_iter().map(target).collect())
            }
            Ok(Err(cause)) => Err(failure(cause.to_string())),
            Err(_) => Err(failure(format!("timed out after {limit:?}"))),
        }
    }
}

/// The addresses that the contact points have now. Those that have none are added to `failures`.
pub(super) async fn resolve(
    contacts: &[ContactPoint],
    connector: &Connector,
    failures: &mut Vec<Error>,
) -> Vec<Target> {
    let answers = join_all(contacts.iter().map(|contact| contact.resolve(connector))).await;
    answers.into_iter().filter_map(|answer| answer.map_err(|error| failures.push(error)).ok()).flatten().collect()
}

pub(super) struct Control {
    connection: OwnedConnection,
    vitals: Arc<Vitals>,
    pub(super) target: Target,
    pub(super) version: ProtocolVersion,
}

impl Control {
    pub(super) async fn discover(&self, connector: &Connector) -> Result<Discovery> {
        let discovery = Discovery::ask(&self.connection, self.target.address, connector.settings.connect_timeout).await;
        discovery.map_err(|error| error.context("cannot read the system tables").at(self.target.address))
    }

    /// Waits until the connection has closed or fallen silent.
    pub(super) async fn lost(&self) {
        while !self.connection.is_stalled() && self.connection.close_reason().is_none() {
            self.vitals.changed.notified().await;
        }
    }
}

/// How a control connection is found.
pub(super) struct Search<'a> {
    pub(super) connector: &'a Connector,
    /// The versions to offer, in order.
    pub(super) versions: &'a [ProtocolVersion],
    /// An address may have passed to a node of another cluster.
    pub(super) cluster_name: Option<&'a str>,
    pub(super) on_event: Arc<dyn Fn(Event) + Send + Sync>,
}

impl Search<'_> {
    /// Takes the first target to answer. One that is silent delays the next only briefly.
    pub(super) async fn among(&self, targets: &[Target], failures: &mut Vec<Error>) -> Option<(Control, Discovery)> {
        let (mut targets, mut attempts) = (targets.iter(), FuturesUnordered::new());
        loop {
            if let Some(target) = targets.next() {
                attempts.push(self.attempt(target));
            }
            tokio::select! {
                biased;
                outcome = attempts.next() => match outcome? {
                    Ok(found) => return Some(found),
                    Err(error) => failures.push(error),
                },
                () = sleep(HEAD_START), if targets.len() > 0 => {}
            }
        }
    }

    async fn attempt(&self, target: &Target) -> Result<(Control, Discovery)> {
        let control = self.negotiate(target).await?;
        // Events are asked for first, so that no change falls between them and the tables.
        let registered =
            control.connection.ask(Request::Register(&ALL_EVENTS), self.connector.settings.connect_timeout);
        registered.await?.response().map_err(|error| error.at(target.address))?;
        let discovery = control.discover(self.connector).await?;
        if let Some(expected) = self.cluster_name {
            expect_cluster(expected, &discovery.cluster_name).map_err(|error| error.at(target.address))?;
        }
        Ok((control, discovery))
    }

    async fn negotiate(&self, target: &Target) -> Result<Control> {
        let mut refusal = String::new();
        for &version in self.versions {
            let on_event = self.on_event.clone();
            let role = Role::private(Some(Box::new(move |event| on_event(event))));
            let vitals = role.vitals.clone();
            match self.connector.open(target, version, role).await {
                Ok(connection) => return Ok(Control { connection, vitals, target: target.clone(), version }),
                Err(error) if is_version_refusal(&error) => {
                    refusal = format!("the node does not speak protocol {version}: {}", error.message());
                }
                Err(error) => return Err(error),
            }
        }
        Err(Error::new(ErrorKind::Unsupported, refusal).at(target.address))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_contact_points() {
        let read = |text| ContactPoint::parse(text).ok().map(|point| format!("{} {}", point.host, point.port));
        for (text, expected) in
            [("db", "db 9042"), (" db:1 ", "db 1"), ("::1", "::1 9042"), ("[::1]", "::1 9042"), ("[::1]:7", "::1 7")]
        {
            assert_eq!(read(text).as_deref(), Some(expected));
        }
        for text in ["", ":1", "db:", "db:0", "db:65536", "cassandra://user:secret@db"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
