//! What a node announces to the connections that registered.

use std::net::SocketAddr;

use crate::{ProtocolError, Reader};

/// The names of all events, for REGISTER.
pub const ALL_EVENTS: [&str; 3] = ["TOPOLOGY_CHANGE", "STATUS_CHANGE", "SCHEMA_CHANGE"];

/// A change in the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A node joined, left or moved on the ring.
    Topology(SocketAddr),
    /// A node has started to serve clients.
    Up(SocketAddr),
    /// A node's peers no longer hear from it.
    Down(SocketAddr),
    /// The schema changed.
    Schema(SchemaChange),
    /// An event that is newer than this crate.
    Unknown,
}

/// A change to the schema, as an event or as the result of a statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaChange {
    /// `CREATED`, `UPDATED` or `DROPPED`.
    pub change: String,
    /// `KEYSPACE`, `TABLE`, `TYPE`, `FUNCTION` or `AGGREGATE`.
    pub target: String,
    /// The keyspace that changed, or that holds what did.
    pub keyspace: String,
    /// The name of what changed, unless that is the keyspace. Characters beyond Latin-1 may arrive as `?`.
    pub name: Option<String>,
    /// The argument types of a function or an aggregate.
    pub argument_types: Vec<String>,
}

impl Event {
    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, ProtocolError> {
        Ok(match reader.string()? {
            "SCHEMA_CHANGE" => Self::Schema(SchemaChange::read(reader)?),
            "TOPOLOGY_CHANGE" => {
                reader.string()?;
                Self::Topology(reader.socket_address()?)
            }
            "STATUS_CHANGE" => match reader.string()? {
                "UP" => Self::Up(reader.socket_address()?),
                "DOWN" => Self::Down(reader.socket_address()?),
                _ => Self::Unknown,
            },
            _ => Self::Unknown,
        })
    }
}

impl SchemaChange {
    pub(crate) fn read(reader: &mut Reader<'_>) -> Result<Self, ProtocolError> {
        let (change, target, keyspace) = (reader.string()?, reader.string()?, reader.description()?);
        let (name, argument_types) = match target {
            "TABLE" | "TYPE" => (Some(reader.description()?), Vec::new()),
            "FUNCTION" | "AGGREGATE" => (Some(reader.description()?), reader.string_list()?),
            _ => (None, Vec::new()),
        };
        Ok(Self { change: change.into(), target: target.into(), keyspace, name, argument_types })
    }
}
