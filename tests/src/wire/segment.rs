//! The checksummed segments that carry envelopes on v5.

use bytes::{BufMut, BytesMut};

use super::Malformed;

pub(super) const MAX_PAYLOAD: usize = (1 << 17) - 1;

pub(super) struct Segment {
    pub(super) payload: Vec<u8>,
    pub(super) is_self_contained: bool,
}

pub(super) fn write(payload: &[u8], is_self_contained: bool, lz4: bool, out: &mut Vec<u8>) {
    let packed = lz4.then(|| lz4_flex::block::compress(payload)).filter(|packed| packed.len() < payload.len());
    let sent = packed.as_deref().unwrap_or(payload);
    let plain_length = if packed.is_some() { payload.len() as u64 } else { 0 };
    let (width, flag_bit) = layout(lz4);
    let fields = sent.len() as u64 | plain_length << 17 | u64::from(is_self_contained) << flag_bit;
    let header = &fields.to_le_bytes()[..width];
    out.put_slice(header);
    out.put_uint_le(crc24(header), 3);
    out.put_slice(sent);
    out.put_u32_le(crc32(sent));
}

/// Takes one whole segment off the front of `input`, if there is one.
pub(super) fn read(input: &mut BytesMut, lz4: bool) -> Result<Option<Segment>, Malformed> {
    let (width, flag_bit) = layout(lz4);
    let start = width + 3;
    if input.len() < start {
        return Ok(None);
    }
    if little_endian(&input[width..start]) != crc24(&input[..width]) {
        return Err("a segment's header has the wrong CRC24".into());
    }
    let fields = little_endian(&input[..width]);
    let end = start + (fields as usize & MAX_PAYLOAD);
    if input.len() < end + 4 {
        return Ok(None);
    }
    let segment = input.split_to(end + 4);
    let sent = &segment[start..end];
    if little_endian(&segment[end..]) != u64::from(crc32(sent)) {
        return Err("a segment's payload has the wrong CRC32".into());
    }
    let payload = match (fields >> 17) as usize & MAX_PAYLOAD {
        length if lz4 && length > 0 => lz4_flex::block::decompress(sent, length).map_err(|error| error.to_string())?,
        _ => sent.to_vec(),
    };
    Ok(Some(Segment { payload, is_self_contained: fields >> flag_bit & 1 == 1 }))
}

/// The header's width in bytes, and the position of its self-contained bit.
fn layout(lz4: bool) -> (usize, u32) {
    if lz4 { (5, 34) } else { (3, 17) }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn crc24(header: &[u8]) -> u64 {
    let shift = |crc: u64, _| if crc & 0x80_0000 == 0 { crc << 1 } else { crc << 1 ^ 0x197_4F0B };
    header.iter().fold(0x87_5060, |crc, &byte| (0..8).fold(crc ^ u64::from(byte) << 16, shift))
}

fn crc32(payload: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&[0xFA, 0x2D, 0x55, 0xCA]);
    hasher.update(payload);
    hasher.finalize()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_options_segment_matches_one_that_cassandra_accepts() {
        let options = [5, 0, 0, 0, 5, 0, 0, 0, 0];
        let mut out = Vec::new();
        super::write(&options, true, false, &mut out);
        assert_eq!(out, [&[0x09, 0, 0x02, 0xa4, 0xc8, 0xc1][..], &options, &[0x10, 0x86, 0x28, 0x4d]].concat());
    }
}
