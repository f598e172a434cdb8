//! Runs one of the benchmarks, and prints its results as Markdown.

use anyhow::Result;
use clap::Parser;
use ringwire_bench::{documents, driver, program};

/// Benchmarks of ringwire. Results go to standard output, and progress to standard error.
#[derive(Parser)]
enum Command {
    /// ringwire, scylla and cdrs-tokio on the same work, against a canned responder and a real node
    Driver(driver::Options),
    /// Both document layouts, beside rows written as Stargate writes them
    Documents(documents::Options),
    /// The REST API of the ringwire program, under 1, 10 and 100 users
    Rest(program::rest::Options),
    /// A large file, imported and exported again by the ringwire program
    Transfer(program::transfer::Options),
    #[command(hide = true)]
    Client { job: String },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Driver(options) => driver::run(&options),
        Command::Documents(options) => documents::run(&options),
        Command::Rest(options) => program::rest::run(&options),
        Command::Transfer(options) => program::transfer::run(&options),
        Command::Client { job } => driver::run_client(&job),
    }
}
