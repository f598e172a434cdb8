//! Server-side traces.
