//! CQL text.
