//! Runs a command with `RINGWIRE_TEST_URL` naming a node, which all the test programs that it starts then share:
//! `with-node cargo test --workspace`.

use std::env;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let mut words = env::args_os().skip(1);
    let Some(program) = words.next() else {
        eprintln!("usage: with-node COMMAND [ARGUMENT...]");
        return ExitCode::FAILURE;
    };
    match Command::new(&program).args(words).env("RINGWIRE_TEST_URL", ringwire_integration::node().url()).status() {
        Ok(status) if status.success() => ExitCode::SUCCESS,
        Ok(_) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("cannot run {}: {error}", program.display());
            ExitCode::FAILURE
        }
    }
}
