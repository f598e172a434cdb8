use std::io;

/// The result of starting or controlling local nodes.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a cluster or node could not be started or controlled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The settings are invalid, or do not fit the kept data folder.
    #[error("{0}")]
    Config(String),
    /// Something is missing or could not be downloaded: the server, a JDK, Maven, a loopback address.
    #[error("{0}")]
    Setup(String),
    /// A node did not start, stop or answer. After a failed start, the message ends with the node's log.
    #[error("{0}")]
    Node(String),
    /// The operating system refused something.
    #[error("cannot {action}: {cause}")]
    #[non_exhaustive]
    Io {
        /// What was being done.
        action: String,
        /// What the operating system said.
        cause: io::Error,
    },
}

pub(crate) trait During<T> {
    /// Names the action that an I/O error interrupted, as in "cannot `action`".
    fn during(self, action: impl std::fmt::Display) -> Result<T>;
}

impl<T> During<T> for io::Result<T> {
    fn during(self, action: impl std::fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::Io { action: action.to_string(), cause })
    }
}
