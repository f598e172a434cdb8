//! One connection to the responder. It trusts its clients, and checks no checksums.

use std::io::{Read, Write};

use anyhow::{Context, Result, bail};
use ringwire_protocol::envelope::{HEADER_LENGTH, Header, flag, opcode};
use ringwire_protocol::framing::Encoder;
use ringwire_protocol::{Compression, ProtocolVersion, Reader};

use super::answers::{invalid, supported};
use super::catalog::Catalog;

/// Replies are sent once they come to this many bytes, or when no request is left.
const FLUSH_AT: usize = 128 << 10;
const SKIP_METADATA: u8 = 0x02;
const VOID: &[u8] = &1i32.to_be_bytes();

/// Answers as node `index` of the catalog, until the client hangs up.
pub(super) fn converse(socket: impl Read + Write, catalog: &Catalog, index: usize) -> Result<()> {
    let encoder = Encoder::new(ProtocolVersion::V4, Compression::None);
    let replies = Replies { socket, encoder, envelopes: Vec::new(), wire: Vec::new() };
    let mut conversation = Conversation { catalog, index, replies, is_segmented: false, is_lz4: false };
    let mut buffer = vec![0; 64 << 10];
    let (mut segments, mut envelopes) = (Vec::new(), Vec::new());
    loop {
        let length = conversation.replies.socket.read(&mut buffer)?;
        if length == 0 {
            return Ok(());
        }
        if conversation.is_segmented {
            segments.extend_from_slice(&buffer[..length]);
            let used = unwrap_segments(&segments, conversation.is_lz4, &mut envelopes)?;
            segments.drain(..used);
        } else {
            envelopes.extend_from_slice(&buffer[..length]);
        }
        let used = conversation.answer_all(&envelopes)?;
        envelopes.drain(..used);
        conversation.replies.flush()?;
    }
}

struct Conversation<'a, S> {
    catalog: &'a Catalog,
    index: usize,
    replies: Replies<S>,
    is_segmented: bool,
    is_lz4: bool,
}

impl<S: Write> Conversation<'_, S> {
    /// Answers each whole request, and returns how many bytes those took.
    fn answer_all(&mut self, envelopes: &[u8]) -> Result<usize> {
        let mut rest = envelopes;
        while let Some((header, after)) = rest.split_first_chunk::<HEADER_LENGTH>() {
            let header = Header::from_bytes(header);
            let Some((body, after)) = after.split_at_checked(header.length as usize) else { break };
            if header.flags & flag::COMPRESSED == 0 {
                self.answer(header, Reader::new(body))?;
            } else {
                let mut body = Reader::new(body);
                let length = usize::try_from(body.int()?)?;
                self.answer(header, Reader::new(&lz4_flex::decompress(body.rest(), length)?))?;
            }
            rest = after;
        }
        Ok(envelopes.len() - rest.len())
    }

    fn answer(&mut self, request: Header, mut body: Reader<'_>) -> Result<()> {
        let is_v5 = request.version == ProtocolVersion::V5 as u8;
        match request.opcode {
            opcode::EXECUTE => {
                let id = body.short_bytes()?;
                if is_v5 {
                    body.short_bytes()?;
                }
                // After the consistency, the flags: four bytes on v5 and one on v4.
                body.take(if is_v5 { 5 } else { 2 })?;
                let answer = self.catalog.execute(id, self.index).context("an unknown statement was executed")?;
                let skips = body.byte()? & SKIP_METADATA != 0;
                self.replies.add(request, opcode::RESULT, if skips { &answer.bare } else { &answer.described })
            }
            opcode::BATCH => self.replies.add(request, opcode::RESULT, VOID),
            opcode::QUERY | opcode::PREPARE => {
                let text = str::from_utf8(body.bytes()?.unwrap_or_default())?;
                let result = match request.opcode {
                    opcode::QUERY => self.catalog.look_up(text, self.index).map(|answer| answer.described),
                    _ => self.catalog.prepare(text, self.index, is_v5),
                };
                match result {
                    Some(result) => self.replies.add(request, opcode::RESULT, &result),
                    None => self.replies.add(request, opcode::ERROR, &invalid(&format!("no answer to {text}"))),
                }
            }
            opcode::OPTIONS => self.replies.add(request, opcode::SUPPORTED, &supported()),
            opcode::REGISTER => self.replies.add(request, opcode::READY, &[]),
            opcode::STARTUP => {
                for _ in 0..body.short()? {
                    self.is_lz4 |= (body.string()?, body.string()?) == ("COMPRESSION", "lz4");
                }
                self.replies.add(request, opcode::READY, &[])?;
                self.replies.flush()?;
                self.is_segmented = is_v5;
                let version = if is_v5 { ProtocolVersion::V5 } else { ProtocolVersion::V4 };
                let compression = if self.is_lz4 { Compression::Lz4 } else { Compression::None };
                self.replies.encoder = Encoder::new(version, compression);
                Ok(())
            }
            other => bail!("a request has the opcode {other:#04x}"),
        }
    }
}

struct Replies<S> {
    socket: S,
    encoder: Encoder,
    envelopes: Vec<u8>,
    wire: Vec<u8>,
}

impl<S: Write> Replies<S> {
    fn add(&mut self, request: Header, opcode: u8, body: &[u8]) -> Result<()> {
        let header = Header { version: request.version | 0x80, flags: 0, opcode, length: body.len() as u32, ..request };
        self.envelopes.extend_from_slice(&header.to_bytes());
        self.envelopes.extend_from_slice(body);
        if self.envelopes.len() < FLUSH_AT { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        self.encoder.encode(&mut self.envelopes, &mut self.wire);
        self.socket.write_all(&self.wire)?;
        self.wire.clear();
        Ok(self.socket.flush()?)
    }
}

/// Appends the payload of each whole v5 segment to `envelopes`, and returns how many bytes those took.
fn unwrap_segments(segments: &[u8], is_lz4: bool, envelopes: &mut Vec<u8>) -> Result<usize> {
    const LENGTH_MASK: u64 = (1 << 17) - 1;
    let header_length = if is_lz4 { 8 } else { 6 };
    let mut rest = segments;
    while let Some(bits) = rest.first_chunk().copied().map(u64::from_le_bytes) {
        let end = header_length + (bits & LENGTH_MASK) as usize;
        let Some((segment, after)) = rest.split_at_checked(end + size_of::<u32>()) else { break };
        let payload = &segment[header_length..end];
        match (bits >> 17 & LENGTH_MASK) as usize {
            plain_length if is_lz4 && plain_length > 0 => {
                envelopes.extend(lz4_flex::decompress(payload, plain_length)?)
            }
            _ => envelopes.extend_from_slice(payload),
        }
        rest = after;
    }
    Ok(segments.len() - rest.len())
}
