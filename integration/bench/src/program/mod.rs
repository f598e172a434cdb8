//! Benchmarks of the `ringwire` program, as its users run it.

pub mod rest;
pub mod transfer;

use std::process::{Child, Command, Stdio};

use anyhow::Result;

use crate::support::node::RealNode;
use crate::support::sibling;

/// The program, pointed at `node`.
fn ringwire(node: &RealNode) -> Result<Command> {
    let mut command = Command::new(sibling("ringwire", "-p ringwire-cli")?);
    command.args(["--url", &node.url()]).stdin(Stdio::null());
    Ok(command)
}

/// A process that is ended when this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // These fail only if it has ended already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
