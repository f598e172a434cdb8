//! A saved place in a search.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::documents::errors::input;
use crate::documents::json::without_bom;
use crate::documents::limits::MAX_KEY_BYTES;
use crate::util::{Broken, seal, unseal};
use crate::{Error, Result};

const VERSION: u8 = 1;

/// Where a search stopped. Its text is safe in a URL, does not expire, and works in any process.
///
/// Every search returns documents in the same order, so a cursor is only the last id seen, which its text does not hide.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cursor {
    id: String,
}

impl Cursor {
    /// The place just after this document, which need not exist any more. Use it to resume a stream.
    pub fn after(id: impl Into<String>) -> Self {
        Self { id: id.into() }
    }

    pub(super) fn id(&self) -> &str {
        &self.id
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&URL_SAFE_NO_PAD.encode(seal(VERSION, self.id.as_bytes())))
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refusal = |problem| input(format!("bad cursor: it {problem}"));
        let text = Some(without_bom(text).trim()).filter(|text| text.len() <= 2 * MAX_KEY_BYTES);
        let bytes = text.and_then(|text| URL_SAFE_NO_PAD.decode(text).ok()).ok_or_else(|| refusal(Broken::Damaged))?;
        let id = unseal(VERSION, &bytes).map_err(refusal)?;
        str::from_utf8(id).map(Self::after).map_err(|_| refusal(Broken::Damaged))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAVED: &str = "AW8tMcOpWdD1Hw";

    #[test]
    fn a_saved_cursor_still_reads() {
        assert_eq!(SAVED.parse::<Cursor>().unwrap(), Cursor::after("o-1é"));
        assert_eq!(Cursor::after("o-1é").to_string(), SAVED);
        assert_eq!(format!("\u{feff}{SAVED}\r\n").parse::<Cursor>().unwrap(), Cursor::after("o-1é"));
    }

    #[test]
    fn damage_is_noticed() {
        for text in ["", "!", "AAAAAA", &SAVED[1..], &SAVED[..SAVED.len() - 2], &SAVED.replacen('W', "X", 1)] {
            assert!(text.parse::<Cursor>().unwrap_err().message().starts_with("bad cursor"), "{text}");
        }
    }
}
