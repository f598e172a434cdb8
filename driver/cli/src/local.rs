//! `ringwire local` and `--local`: Cassandra on this machine, shared by the commands that run at the same time.
//!
//! The first command starts the cluster and is its host; later ones are guests. They meet through file locks, which
//! the system releases however a program ends.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ringwire_local::{Builder, LocalCluster};

use crate::args::LocalArgs;
use crate::failure::{Failure, Outcome};
use crate::signal::stop_requested;
use crate::terminal::note;

/// Held while a command starts, joins or stops the cluster.
const DOOR: &str = "door.lock";
/// Held by the host while the cluster runs.
const HOST: &str = "host.lock";
/// Shared by the guests.
const GUESTS: &str = "guests.lock";
/// Written at each start, and meaningful only while there is a host.
const URL: &str = "url.txt";

pub(crate) struct Local {
    url: String,
    folder: PathBuf,
    /// `None` for a guest. It is dropped before the lock.
    cluster: Option<LocalCluster>,
    _lock: File,
}

pub(crate) async fn run(data_dir: &Path, args: &LocalArgs) -> Outcome {
    if args.temporary {
        note("Starting Cassandra");
        let cluster = builder(args).start()?;
        return announce_and_wait(&cluster.url()).await;
    }
    let local = Local::join_or_start(data_dir, args)?;
    if local.cluster.is_none() {
        return Err(Failure::failed(format!("this cluster is running already, at {}", local.url)));
    }
    announce_and_wait(&local.url).await
}

impl Local {
    pub(crate) fn join_or_start(data_dir: &Path, args: &LocalArgs) -> Outcome<Self> {
        let folder = data_dir.join(folder_name(args));
        let unusable = |error| Failure::failed(format!("cannot use {}: {error}", folder.display()));
        fs::create_dir_all(&folder).map_err(unusable)?;
        let _door = lock(&folder, DOOR, "Waiting for another command to start Cassandra").map_err(unusable)?;

        let Some(host) = try_lock(&folder, HOST).map_err(unusable)? else {
            let guests = File::create(folder.join(GUESTS)).map_err(unusable)?;
            guests.lock_shared().map_err(unusable)?;
            let url = fs::read_to_string(folder.join(URL)).map_err(unusable)?;
            return Ok(Self { url, folder, cluster: None, _lock: guests });
        };
        note(format_args!("Starting Cassandra, with its data in {}", folder.display()));
        let cluster = builder(args).data_dir(&folder).start()?;
        fs::write(folder.join(URL), cluster.url()).map_err(unusable)?;
        Ok(Self { url: cluster.url(), folder, cluster: Some(cluster), _lock: host })
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    /// A host keeps the cluster running until its guests have left, or it is asked to stop.
    pub(crate) async fn leave(self) {
        if self.cluster.is_none() {
            return;
        }
        let Ok(stop) = stop_requested() else { return };
        let folder = self.folder.clone();
        let last_out = tokio::task::spawn_blocking(move || close_door_when_empty(&folder));
        tokio::select! {
            _door = last_out => drop(self),
            () = stop => {}
        }
    }
}

/// Returns the door's lock, so that nobody joins a cluster that is about to stop.
fn close_door_when_empty(folder: &Path) -> io::Result<File> {
    #[cfg(unix)]
    release_pipes()?;
    loop {
        let door = File::create(folder.join(DOOR))?;
        door.lock()?;
        if try_lock(folder, GUESTS)?.is_some() {
            return Ok(door);
        }
        drop(door);
        lock(folder, GUESTS, "Keeping Cassandra running for another command")?;
    }
}

/// In `ringwire --local export … | ringwire --local import …` the guest ends only when the host's end of the pipe does.
#[cfg(unix)]
fn release_pipes() -> io::Result<()> {
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    nix::unistd::dup2_stdin(&nothing)?;
    Ok(nix::unistd::dup2_stdout(&nothing)?)
}

fn try_lock(folder: &Path, name: &str) -> io::Result<Option<File>> {
    let file = File::create(folder.join(name))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Says `why` if it has to wait.
fn lock(folder: &Path, name: &str, why: &str) -> io::Result<File> {
    if let Some(file) = try_lock(folder, name)? {
        return Ok(file);
    }
    note(why);
    let file = File::create(folder.join(name))?;
    file.lock()?;
    Ok(file)
}

/// Data fits only the release and the nodes that wrote it, so each such cluster has a folder of its own.
fn folder_name(args: &LocalArgs) -> String {
    let release = args.cassandra.as_ref().map(|release| format!("-{release}"));
    let nodes = args.nodes.filter(|&nodes| nodes > 1).map(|nodes| format!("-{nodes}-nodes"));
    format!("cassandra{}{}", release.unwrap_or_default(), nodes.unwrap_or_default())
}

fn builder(args: &LocalArgs) -> Builder {
    let builder = LocalCluster::builder().nodes(args.nodes.unwrap_or(1).into()).password_auth(args.auth);
    match &args.cassandra {
        Some(release) => builder.version(release),
        None => builder,
    }
}

async fn announce_and_wait(url: &str) -> Outcome {
    let stop = stop_requested()?;
    writeln!(io::stdout(), "{url}").map_err(Failure::output)?;
    note("Cassandra is ready. Stop it with Ctrl-C.");
    stop.await;
    Ok(())
}
