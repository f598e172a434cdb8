//! The protocol crate against the scripted nodes' own codec, on seeded random input.

mod framing;
mod hostile;
mod requests;
mod responses;
mod samples;
