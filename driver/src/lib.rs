//! An asynchronous driver for Apache Cassandra, with JSON document collections.
#![forbid(unsafe_code)]

pub mod auth;
pub mod bulk;
pub mod cql;
#[cfg(feature = "documents")]
pub mod documents;
#[cfg(feature = "endpoint")]
pub mod endpoint;
mod ring;
pub mod scan;
pub mod schema;
#[cfg(feature = "tls")]
pub mod tls;
pub mod trace;

pub use ringwire_protocol::types;
