//! Files and standard input, as UTF-8.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::failure::{Failure, Outcome};

pub(crate) struct Input {
    /// What to call it in messages.
    pub(crate) name: String,
    /// Its size in bytes, if it is a regular file.
    pub(crate) size: Option<u64>,
    pub(crate) bytes: Box<dyn Read + Send>,
}

impl Input {
    /// Opens `path`, or standard input for `-`.
    pub(crate) fn open(path: &Path) -> Outcome<Self> {
        if path == Path::new("-") {
            return Ok(Self { name: "standard input".to_owned(), size: None, bytes: Box::new(io::stdin()) });
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| unreadable(&name, error))?;
        let metadata = file.metadata().map_err(|error| unreadable(&name, error))?;
        if metadata.is_dir() {
            return Err(unreadable(&name, io::ErrorKind::IsADirectory.into()));
        }
        Ok(Self { name, size: metadata.is_file().then_some(metadata.len()), bytes: Box::new(file) })
    }
}

/// Drops a byte-order mark and converts UTF-16. Invalid UTF-8 is passed on, to be reported and not replaced.
pub(crate) fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

pub(crate) fn unreadable(name: &str, error: io::Error) -> Failure {
    Failure::failed(format!("cannot read {name}: {error}"))
}
