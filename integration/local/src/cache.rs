//! The folder where downloads are kept, shared by every program of one user.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use crate::error::During;
use crate::{Error, Result};

/// Written last, so that an entry whose download was interrupted is never used.
const COMPLETE: &str = ".complete";

#[derive(Debug)]
pub(crate) struct Cache {
    root: PathBuf,
}

impl Cache {
    pub(crate) fn locate() -> Result<Self> {
        let setting = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let root = setting("RINGWIRE_CACHE")
            .or_else(|| Some(setting("XDG_CACHE_HOME")?.join("ringwire")))
            .or_else(|| Some(env::home_dir()?.join(".cache/ringwire")))
            .ok_or_else(|| Error::Setup("there is no home folder to download to: set RINGWIRE_CACHE".into()))?;
        Ok(Self { root: std::path::absolute(root).during("locate the download cache")? })
    }

    pub(crate) fn find(&self, name: &str) -> Option<PathBuf> {
        Some(self.root.join(name)).filter(|entry| entry.join(COMPLETE).exists())
    }

    /// Returns an entry, which `fill` creates if it is missing. Programs that ask together download once.
    pub(crate) fn find_or_fill(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        if let Some(entry) = self.find(name) {
            return Ok(entry);
        }
        let _lock = self.lock(name).during(format_args!("write to the cache {}", self.root.display()))?;
        if let Some(entry) = self.find(name) {
            return Ok(entry);
        }
        let entry = self.root.join(name);
        if entry.exists() {
            fs::remove_dir_all(&entry).during(format_args!("remove the unfinished {}", entry.display()))?;
        }
        fill(&entry)?;
        fs::write(entry.join(COMPLETE), "").during(format_args!("write to {}", entry.display()))?;
        Ok(entry)
    }

    fn lock(&self, name: &str) -> io::Result<File> {
        fs::create_dir_all(&self.root)?;
        let file = File::create(self.root.join(format!("{name}.lock")))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            report(format_args!("waiting for another download of {name}"));
        }
        file.lock()?;
        Ok(file)
    }
}

/// Shows progress. Unlike `eprintln!`, this is not held back by the test harness.
pub(crate) fn report(progress: fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "ringwire-local: {progress}");
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn an_interrupted_download_is_discarded_and_parallel_callers_download_once() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache { root: root.path().join("cache") };
        let interrupted = cache.find_or_fill("entry", |entry| {
            fs::create_dir_all(entry.join("half")).unwrap();
            Err(Error::Setup("offline".into()))
        });
        assert!(interrupted.is_err() && cache.find("entry").is_none());

        let downloads = AtomicUsize::new(0);
        let fill = |entry: &Path| {
            downloads.fetch_add(1, Ordering::Relaxed);
            fs::create_dir(entry).during("create the entry")
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert!(!cache.find_or_fill("entry", fill).unwrap().join("half").exists()));
            }
        });
        assert_eq!(downloads.into_inner(), 1);
    }
}
