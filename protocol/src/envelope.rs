//! The header that every message starts with.

/// The length of a [`Header`] on the wire.
pub const HEADER_LENGTH: usize = 9;

/// The bits of [`Header::flags`].
pub mod flag {
    /// The body is compressed (v4 only).
    pub const COMPRESSED: u8 = 0x01;
    /// A request asks for a trace, or a reply starts with the trace's id.
    pub const TRACING: u8 = 0x02;
    /// The body carries a custom payload.
    pub const PAYLOAD: u8 = 0x04;
    /// The reply carries warnings.
    pub const WARNINGS: u8 = 0x08;
}

/// The values of [`Header::opcode`], named as in the specification.
#[allow(missing_docs)]
pub mod opcode {
    pub const ERROR: u8 = 0x00;
    pub const STARTUP: u8 = 0x01;
    pub const READY: u8 = 0x02;
    pub const AUTHENTICATE: u8 = 0x03;
    pub const OPTIONS: u8 = 0x05;
    pub const SUPPORTED: u8 = 0x06;
    pub const QUERY: u8 = 0x07;
    pub const RESULT: u8 = 0x08;
    pub const PREPARE: u8 = 0x09;
    pub const EXECUTE: u8 = 0x0a;
    pub const REGISTER: u8 = 0x0b;
    pub const EVENT: u8 = 0x0c;
    pub const BATCH: u8 = 0x0d;
    pub const AUTH_CHALLENGE: u8 = 0x0e;
    pub const AUTH_RESPONSE: u8 = 0x0f;
    pub const AUTH_SUCCESS: u8 = 0x10;
}

/// What a message is, and which request it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The protocol version, with the high bit set in a reply.
    pub version: u8,
    /// See [`flag`].
    pub flags: u8,
    /// Pairs a reply with its request. Events use -1, and errors that belong to no request 0.
    pub stream: i16,
    /// See [`opcode`].
    pub opcode: u8,
    /// The length of the body.
    pub length: u32,
}

impl Header {
    /// Reads a header.
    #[inline]
    pub fn from_bytes(bytes: &[u8; HEADER_LENGTH]) -> Self {
        let [version, flags, high, low, opcode, length @ ..] = *bytes;
        Self { version, flags, stream: i16::from_be_bytes([high, low]), opcode, length: u32::from_be_bytes(length) }
    }

    /// The header as it is sent.
    #[inline]
    pub fn to_bytes(self) -> [u8; HEADER_LENGTH] {
        let ([high, low], [a, b, c, d]) = (self.stream.to_be_bytes(), self.length.to_be_bytes());
        [self.version, self.flags, high, low, self.opcode, a, b, c, d]
    }
}

/// Gives the envelope at the start of `bytes` its stream id.
#[inline]
pub fn set_stream(bytes: &mut [u8], stream: i16) {
    if let Some(id) = bytes.get_mut(2..4) {
        id.copy_from_slice(&stream.to_be_bytes());
    }
}

/// Splits the first whole envelope from `bytes`: its header, its body and what follows.
#[inline]
pub(crate) fn split_first(bytes: &[u8]) -> Option<(Header, &[u8], &[u8])> {
    let (header, rest) = bytes.split_first_chunk()?;
    let header = Header::from_bytes(header);
    let (body, rest) = rest.split_at_checked(header.length as usize)?;
    Some((header, body, rest))
}
