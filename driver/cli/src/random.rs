//! Random UUIDs, for tokens and the ids of imported documents.

use ringwire::Uuid;

/// A version 4 UUID from the operating system's generator.
pub(crate) fn uuid() -> Result<Uuid, getrandom::Error> {
    let mut bytes = [0; 16];
    getrandom::getrandom(&mut bytes)?;
    bytes[6] = bytes[6] & 0x0F | 0x40;
    bytes[8] = bytes[8] & 0x3F | 0x80;
    Ok(Uuid::from_bytes(bytes))
}
