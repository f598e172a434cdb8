//! The cluster, and the harm that is done to it, to one node at a time.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use ringwire_local::{LocalCluster, LocalNode};

use crate::tally::Tally;

/// With the default, a killed node forgets its last writes, and Cassandra itself may then lose an acknowledged one.
const SYNC_BEFORE_ACKNOWLEDGING: &str = "commitlog_sync: batch\ncommitlog_sync_period: 0ms";
/// The launcher waits for minutes at each try.
const TRIES_TO_START: usize = 4;

#[derive(Clone, Copy)]
enum Fault {
    Kill,
    Freeze,
}

pub(crate) fn start_cluster() -> Result<LocalCluster> {
    with_retries(|| LocalCluster::builder().nodes(3).heap_mb(1024).yaml(SYNC_BEFORE_ACKNOWLEDGING).start())
}

/// Leaves all the nodes running, which may take until after `end`.
pub(crate) fn inflict_until(end: Instant, cluster: &LocalCluster, mut rng: Rng, tally: &Tally) -> Result<()> {
    let wait = |seconds| sleep(Duration::from_secs(seconds).min(end - Instant::now()));
    loop {
        // In rounds, so that a short run has both kinds.
        let mut round = [Fault::Kill, Fault::Freeze, Fault::Freeze];
        rng.shuffle(&mut round);
        for fault in round {
            wait(rng.u64(5..20));
            // Also brings back a node that ended by itself.
            with_retries(|| cluster.start_stopped())?;
            if Instant::now() >= end {
                return Ok(());
            }
            let (node, seconds) = (&cluster.nodes()[rng.usize(..cluster.nodes().len())], rng.u64(1..30));
            tally.log(format_args!("{} is {} for {seconds} s", node.address(), fault.participle()));
            fault.inflict(node, || wait(seconds))?;
            with_retries(|| cluster.start_stopped())?;
            tally.log(format_args!("{} is back", node.address()));
            tally.count(format!("faults: a node is {}", fault.participle()));
        }
    }
}

impl Fault {
    fn inflict(self, node: &LocalNode, wait: impl FnOnce()) -> ringwire_local::Result<()> {
        match self {
            Self::Kill => node.kill().map(|()| wait()),
            Self::Freeze => node.pause().map(|()| wait()).and_then(|()| node.resume()),
        }
    }

    fn participle(self) -> &'static str {
        match self {
            Self::Kill => "killed",
            Self::Freeze => "frozen",
        }
    }
}

fn with_retries<T>(start: impl Fn() -> ringwire_local::Result<T>) -> Result<T> {
    for _ in 1..TRIES_TO_START {
        match start() {
            Ok(started) => return Ok(started),
            Err(error) => eprintln!("trying again to start the nodes: {error}"),
        }
    }
    Ok(start()?)
}
