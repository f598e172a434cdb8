//! Bulk writes.
