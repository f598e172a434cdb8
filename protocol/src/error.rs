use std::borrow::Cow;

/// Bytes that break the protocol, or a message that it cannot express.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ProtocolError(Box<Cow<'static, str>>);

impl ProtocolError {
    /// An error with this description.
    #[cold]
    pub fn new(message: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(message.into()))
    }
}
