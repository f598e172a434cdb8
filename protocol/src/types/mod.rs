//! CQL types and the Rust values that stand for them.
