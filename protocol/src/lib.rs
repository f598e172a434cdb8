//! The CQL native protocol, versions 4 and 5: bytes to values and back, with no sockets or clocks.
#![forbid(unsafe_code)]

mod error;
mod reader;
pub mod token;
pub mod types;

pub use error::ProtocolError;
pub use reader::Reader;
