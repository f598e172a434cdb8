//! Times input at a tenth of each stated limit, at the limit, and at ten times the limit, which must be refused.
//!
//! `cargo bench -p ringwire-bench --bench limits [WORD]` gives only the lines that hold the word. It needs no
//! Cassandra, and fails if a limit is not where it is stated. Times are CPU time, so other programs disturb them little.

mod collections;
mod documents;
mod meter;
mod node;
mod requests;
mod texts;
mod values;

use anyhow::Result;

use self::meter::Meter;
use self::node::Node;

fn main() -> Result<()> {
    let mut meter = Meter::new(std::env::args().skip(1).find(|word| word != "--bench").unwrap_or_default());
    let node = Node::start()?;
    documents::measure(&mut meter);
    collections::measure(&mut meter, &node)?;
    texts::measure(&mut meter, &node);
    values::measure(&mut meter);
    requests::measure(&mut meter, &node)?;
    meter.finish()
}
