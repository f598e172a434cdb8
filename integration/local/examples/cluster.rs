//! Runs a local cluster until Enter is pressed: `cargo run -p ringwire-local --example cluster -- [VERSION [NODES]]`.

use std::error::Error;
use std::process::ExitCode;

use ringwire_local::LocalCluster;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let mut builder = LocalCluster::builder();
    if let Some(version) = arguments.next() {
        builder = builder.version(version);
    }
    if let Some(nodes) = arguments.next() {
        builder = builder.nodes(nodes.parse().map_err(|_| format!("{nodes:?} is not a number of nodes"))?);
    }
    let cluster = builder.start()?;
    println!("{}\nPress Enter to stop.", cluster.url());
    std::io::stdin().read_line(&mut String::new())?;
    Ok(())
}
