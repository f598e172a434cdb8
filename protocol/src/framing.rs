//! Between a connection's bytes and its envelopes: v5 segments, and compression on either version.

use std::borrow::Cow;

use crate::envelope::{self, HEADER_LENGTH, Header, flag, opcode};
use crate::segment::{self, MAX_PAYLOAD, MIN_COMPRESSED};
use crate::{Compression, ProtocolError, ProtocolVersion, compression};

/// A [`Decoder`] always makes progress when given this many bytes.
pub const MAX_UNIT: usize = MAX_PAYLOAD + 12;

/// The most that is allocated on the word of a header alone, and the most scratch space that is kept.
const TRUSTED_LENGTH: usize = 2 << 20;

/// Turns whole envelopes into the bytes to send.
#[derive(Debug)]
pub struct Encoder {
    is_segmented: bool,
    compression: Compression,
    scratch: Vec<u8>,
}

impl Encoder {
    /// The encoder for everything after STARTUP. Until then, envelopes are sent as they are.
    pub fn new(version: ProtocolVersion, compression: Compression) -> Self {
        Self { is_segmented: version >= ProtocolVersion::V5, compression, scratch: Vec::new() }
    }

    /// Moves `envelopes`, which lie back to back, to the end of `wire`.
    pub fn encode(&mut self, envelopes: &mut Vec<u8>, wire: &mut Vec<u8>) {
        match (self.is_segmented, self.compression) {
            (true, _) => self.segment(envelopes, wire),
            (false, Compression::None) if wire.is_empty() => std::mem::swap(envelopes, wire),
            (false, Compression::None) => wire.extend_from_slice(envelopes),
            (false, _) => self.compress(envelopes, wire),
        }
        envelopes.clear();
    }

    fn segment(&mut self, mut envelopes: &[u8], wire: &mut Vec<u8>) {
        let mut lz4 = (self.compression == Compression::Lz4).then_some(&mut self.scratch);
        while !envelopes.is_empty() {
            let (group, rest) = envelopes.split_at(group_length(envelopes));
            wire.reserve(group.len() + 12 * group.len().div_ceil(MAX_PAYLOAD));
            for payload in group.chunks(MAX_PAYLOAD) {
                segment::write(payload, group.len() <= MAX_PAYLOAD, lz4.as_deref_mut(), wire);
            }
            envelopes = rest;
        }
    }

    fn compress(&mut self, mut envelopes: &[u8], wire: &mut Vec<u8>) {
        while let Some((mut header, mut body, rest)) = envelope::split_first(envelopes) {
            if body.len() >= MIN_COMPRESSED
                && let Some(smaller) = self.compression.compress_body(body, &mut self.scratch)
            {
                header.flags |= flag::COMPRESSED;
                header.length = smaller.len() as u32;
                body = smaller;
            }
            wire.extend_from_slice(&header.to_bytes());
            wire.extend_from_slice(body);
            envelopes = rest;
        }
        if self.scratch.len() > TRUSTED_LENGTH {
            self.scratch = Vec::new();
        }
    }
}

/// The length of as many envelopes as fit one segment, or else of the first alone.
fn group_length(envelopes: &[u8]) -> usize {
    if envelopes.len() <= MAX_PAYLOAD {
        return envelopes.len();
    }
    let mut length = 0;
    while let Some((_, _, rest)) = envelope::split_first(&envelopes[length..]) {
        let longer = envelopes.len() - rest.len();
        if longer > MAX_PAYLOAD {
            return if length == 0 { longer } else { length };
        }
        length = longer;
    }
    envelopes.len()
}

/// Turns received bytes, cut anywhere, into replies.
#[derive(Debug)]
pub struct Decoder {
    is_segmented: bool,
    scratch: Vec<u8>,
    assembler: Assembler,
}

impl Decoder {
    /// A decoder for a new connection, which refuses bodies of over `max_body` bytes.
    pub fn new(version: ProtocolVersion, compression: Compression, max_body: usize) -> Self {
        let assembler = Assembler { version, compression, max_body, partial: None };
        Self { is_segmented: false, scratch: Vec::new(), assembler }
    }

    /// Notes that the reply to STARTUP has been read: on v5, segments follow.
    pub fn started(&mut self) {
        self.is_segmented = self.assembler.version >= ProtocolVersion::V5;
    }

    /// Hands each complete reply to `deliver`, and returns how many bytes it used.
    /// The caller offers the rest again, followed by more. After an error the connection is lost.
    pub fn decode(
        &mut self,
        wire: &[u8],
        mut deliver: impl FnMut(Header, Cow<'_, [u8]>),
    ) -> Result<usize, ProtocolError> {
        if !self.is_segmented {
            return Ok(wire.len() - self.assembler.feed(wire, &mut deliver)?.len());
        }
        let mut rest = wire;
        while let Some((segment, after)) = segment::split_first(rest, self.assembler.compression == Compression::Lz4)? {
            let mut payload = segment.payload;
            if segment.plain_length > 0 {
                let plain = compression::room(&mut self.scratch, segment.plain_length);
                compression::decompress_block(payload, plain)?;
                payload = plain;
            }
            let is_misplaced = |assembler: &Assembler| segment.is_self_contained && assembler.partial.is_some();
            if is_misplaced(&self.assembler)
                || !self.assembler.feed(payload, &mut deliver)?.is_empty()
                || is_misplaced(&self.assembler)
            {
                return Err(ProtocolError::new("a reply does not end where its segment says"));
            }
            rest = after;
        }
        Ok(wire.len() - rest.len())
    }
}

#[derive(Debug)]
struct Assembler {
    version: ProtocolVersion,
    compression: Compression,
    max_body: usize,
    partial: Option<(Header, Vec<u8>)>,
}

impl Assembler {
    /// Uses all of `bytes` but an incomplete header, which it returns.
    fn feed<'a>(
        &mut self,
        mut bytes: &'a [u8],
        deliver: &mut impl FnMut(Header, Cow<'_, [u8]>),
    ) -> Result<&'a [u8], ProtocolError> {
        if let Some((header, mut body)) = self.partial.take() {
            let (more, rest) = bytes.split_at(bytes.len().min(header.length as usize - body.len()));
            body.extend_from_slice(more);
            if body.len() < header.length as usize {
                self.partial = Some((header, body));
                return Ok(rest);
            }
            deliver(header, self.plain(header, Cow::Owned(body))?);
            bytes = rest;
        }
        while let Some((header, rest)) = bytes.split_first_chunk::<HEADER_LENGTH>() {
            let header = self.check(Header::from_bytes(header))?;
            let Some((body, rest)) = rest.split_at_checked(header.length as usize) else {
                let mut body = Vec::with_capacity(TRUSTED_LENGTH.min(header.length as usize));
                body.extend_from_slice(rest);
                self.partial = Some((header, body));
                return Ok(&[]);
            };
            deliver(header, self.plain(header, Cow::Borrowed(body))?);
            bytes = rest;
        }
        Ok(bytes)
    }

    #[inline]
    fn check(&self, header: Header) -> Result<Header, ProtocolError> {
        // A server that refuses our version says so in its own.
        let is_refusal = header.opcode == opcode::ERROR && header.version & 0x80 != 0;
        if header.version != 0x80 | self.version as u8 && !is_refusal {
            let (version, first) = (self.version, header.version);
            return Err(ProtocolError::new(format!("a reply starts with {first:#04x}, which is not CQL {version}")));
        }
        if header.length as usize > self.max_body {
            let (length, limit) = (header.length, self.max_body);
            return Err(ProtocolError::new(format!("a reply of {length} bytes is over the limit of {limit}")));
        }
        Ok(header)
    }

    #[inline]
    fn plain<'a>(&self, header: Header, body: Cow<'a, [u8]>) -> Result<Cow<'a, [u8]>, ProtocolError> {
        if header.flags & flag::COMPRESSED == 0 || self.version >= ProtocolVersion::V5 {
            return Ok(body);
        }
        self.compression.decompress_body(&body, self.max_body).map(Cow::Owned)
    }
}
