//! Derive macros for ringwire.
