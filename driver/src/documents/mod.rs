//! JSON collections.
