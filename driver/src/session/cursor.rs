//! The saved form is: the version (1), the statement's fingerprint (8 bytes), the rows to skip (4), the server's paging
//! state, and a CRC-32 of all that (4). Numbers are big-endian. The text is URL-safe base64 without padding.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use crate::util::{Broken, seal, unseal};
use crate::{Error, ErrorKind, Result};

const VERSION: u8 = 1;
/// A paging state holds a partition key and a row's key, of at most 64 KiB each.
const MAX_BYTES: usize = 256 << 10;

/// A place in a result, from which the same statement with the same values can go on, in any process.
///
/// It prints as URL-safe text, and parses back. That text shows keys of the table and is not signed, so do not trust
/// one that an outsider could have made.
///
/// ```no_run
/// # async fn example(session: ringwire::Session) -> ringwire::Result<()> {
/// let first = session.execute("SELECT code FROM urls", ()).page_size(20).page().await?;
/// if let Some(saved) = first.cursor().map(|cursor| cursor.to_string()) {
///     let second = session.execute("SELECT code FROM urls", ()).page_size(20).resume(&saved.parse()?).page().await?;
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cursor {
    pub(super) fingerprint: u64,
    /// Rows after the paging state that have been read already.
    pub(super) skip: u32,
    pub(super) state: Vec<u8>,
}

impl Cursor {
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        seal(VERSION, &[&self.fingerprint.to_be_bytes()[..], &self.skip.to_be_bytes(), &self.state].concat())
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_BYTES {
            return Err(refusal(Broken::Damaged));
        }
        Self::read(unseal(VERSION, bytes).map_err(refusal)?).ok_or_else(|| refusal(Broken::Damaged))
    }

    /// The start of any result.
    pub(super) const fn beginning() -> Self {
        Self { fingerprint: 0, skip: 0, state: Vec::new() }
    }

    pub(super) fn fits(&self, fingerprint: u64) -> bool {
        self.fingerprint == fingerprint || (self.state.is_empty() && self.skip == 0)
    }

    #[inline]
    pub(super) fn paging_state(&self) -> &[u8] {
        &self.state
    }

    fn read(fields: &[u8]) -> Option<Self> {
        let (fingerprint, rest) = fields.split_first_chunk()?;
        let (skip, state) = rest.split_first_chunk()?;
        Some(Self {
            fingerprint: u64::from_be_bytes(*fingerprint),
            skip: u32::from_be_bytes(*skip),
            state: state.into(),
        })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(self.to_bytes()))
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = Some(text.trim_start_matches('\u{feff}').trim()).filter(|text| text.len() <= 2 * MAX_BYTES);
        let bytes = text.and_then(|text| BASE64_URL_SAFE_NO_PAD.decode(text).ok());
        Self::from_bytes(&bytes.ok_or_else(|| refusal(Broken::Damaged))?)
    }
}

/// Ties a cursor to a statement and its encoded values. It is part of the saved form, so it must never change.
pub(super) fn fingerprint(text: &str, values: &[u8]) -> u64 {
    u64::from(crc32fast::hash(text.as_bytes())) << 32 | u64::from(crc32fast::hash(values))
}

fn refusal(problem: Broken) -> Error {
    Error::new(ErrorKind::Input, format!("the cursor {problem}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAVED_V1: &str = "AWZ_OZshRN8cAAAAB3N0YXRlmTRl7g";

    #[test]
    fn version_1_keeps_its_form() {
        let cursor = Cursor { fingerprint: fingerprint("SELECT 1", b"\0\0\0\0"), skip: 7, state: b"state".into() };
        assert_eq!(cursor.to_string(), SAVED_V1);
        assert_eq!(format!("\u{feff}{SAVED_V1}\r\n").parse::<Cursor>().unwrap(), cursor);
    }

    #[test]
    fn refuses_any_cut_or_changed_byte() {
        let bytes = SAVED_V1.parse::<Cursor>().unwrap().to_bytes();
        for position in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[position] ^= 3;
            assert_eq!(Cursor::from_bytes(&changed).unwrap_err().kind(), ErrorKind::Input);
            assert_eq!(Cursor::from_bytes(&bytes[..position]).unwrap_err().kind(), ErrorKind::Input);
        }
        assert!(Cursor::from_bytes(&seal(2, &[2; 20])).unwrap_err().message().contains("version 2"));
        assert!(!"junk".parse::<Cursor>().unwrap_err().message().contains("version"));
    }
}
