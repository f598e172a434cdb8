//! The pool-state endpoint.
