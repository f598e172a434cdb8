//! The server's side of native protocol v4 and v5.
//!
//! It shares no code with the driver's codec, so that one misreading of the specification cannot hide on both sides.

mod framing;
mod notation;
mod segment;

pub use framing::{Envelope, Framing, Opcode, RequestStream};
pub use notation::{Malformed, Put, Take};
