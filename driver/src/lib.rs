//! An asynchronous driver for Apache Cassandra, with JSON document collections.
#![forbid(unsafe_code)]

pub mod auth;
pub mod bulk;
pub mod cql;
#[cfg(feature = "documents")]
pub mod documents;
#[cfg(feature = "endpoint")]
pub mod endpoint;
mod error;
pub mod net;
mod ring;
pub mod scan;
pub mod schema;
#[cfg(feature = "tls")]
pub mod tls;
pub mod trace;

pub use error::{Error, ErrorKind, Result};
pub use ringwire_protocol::types;
pub use ringwire_protocol::{
    Compression, Consistency, ErrorDetail, ProtocolVersion, SerialConsistency, ServerError, WriteType,
};
