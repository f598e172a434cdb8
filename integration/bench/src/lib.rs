//! Benchmarks of ringwire beside its peers.
