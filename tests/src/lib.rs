//! Scripted nodes and a fault proxy, for tests that need no JVM.

mod proxy;
pub mod wire;

pub use proxy::{FaultProxy, Forwarding};
pub use wire::Opcode;
