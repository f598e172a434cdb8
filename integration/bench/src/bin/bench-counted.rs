//! `bench client JOB` with an allocator that counts. It is a program apart because counting costs time, and would
//! tax the drivers that allocate most.

use std::alloc::System;

use anyhow::{Context, Result};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

fn main() -> Result<()> {
    let job = std::env::args().nth(2).context("this program is started by `bench driver`")?;
    ringwire_bench::driver::run_client(&job)
}
