//! Benchmarks of ringwire beside its peers. `docs/performance.md` has the commands, methods and results.

pub mod report;
pub mod usage;
