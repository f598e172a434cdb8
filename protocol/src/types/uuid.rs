use std::fmt;
use std::str::FromStr;

use super::decode::{exactly, require};
use super::encode::put;
use super::{CqlType, Decode, Encode, Encoded, Timestamp, Value, ValueError};

/// From 1582-10-15, where time-based UUIDs start, to 1970-01-01.
const MILLISECONDS_BEFORE_EPOCH: i64 = 12_219_292_800_000;

/// A `uuid` or a `timeuuid`, ordered by its bytes. To generate them, use the `uuid` crate and the feature of that name.
///
/// ```
/// # use ringwire_protocol::types::Uuid;
/// let id: Uuid = "00000000-0000-4000-8000-00000000002A".parse()?;
/// assert_eq!(id.to_string(), "00000000-0000-4000-8000-00000000002a");
/// # Ok::<(), ringwire_protocol::types::ValueError>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid([u8; 16]);

impl Uuid {
    /// The UUID with these bytes.
    #[inline]
    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }

    /// The UUID whose hexadecimal digits are this number's.
    #[inline]
    pub const fn from_u128(number: u128) -> Self {
        Self(number.to_be_bytes())
    }

    /// The bytes, in the order that they are written.
    #[inline]
    pub const fn as_bytes(&self) -> &[u8; 16] {
        &self.0
    }

    /// The UUID as one number.
    #[inline]
    pub const fn as_u128(&self) -> u128 {
        u128::from_be_bytes(self.0)
    }

    /// When a time-based UUID was made.
    pub fn timestamp(&self) -> Option<Timestamp> {
        (self.version() == 1).then(|| Timestamp((self.ticks() / 10_000).cast_signed() - MILLISECONDS_BEFORE_EPOCH))
    }

    pub(super) fn version(&self) -> u8 {
        self.0[6] >> 4
    }

    /// The time of a time-based UUID, in units of 100 ns.
    pub(super) fn ticks(&self) -> u64 {
        let [a, b, c, d, e, f, g, h, ..] = self.0;
        u64::from_be_bytes([g & 0x0F, h, e, f, a, b, c, d])
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex = format!("{:032x}", self.as_u128());
        f.pad(&[&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
    }
}

impl fmt::Debug for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Uuid {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let mut digits = text.chars().filter(|&c| c != '-');
        let is_grouped = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
        let number = is_grouped.then(|| digits.try_fold(0, |sum, c| Some(sum << 4 | u128::from(c.to_digit(16)?))));
        let malformed = || ValueError::new("a UUID is hexadecimal digits in groups of 8-4-4-4-12");
        number.flatten().map(Self::from_u128).ok_or_else(malformed)
    }
}

impl Encode for Uuid {
    fn to_value(&self) -> Result<Value, ValueError> {
        Ok(Value::Uuid(*self))
    }

    #[inline]
    fn encode_as(&self, cql_type: &CqlType, out: &mut Vec<u8>) -> Result<Encoded, ValueError> {
        match cql_type {
            CqlType::Uuid => put(out, &self.0),
            CqlType::TimeUuid if self.version() == 1 => put(out, &self.0),
            CqlType::TimeUuid => Err(ValueError::new(format!("the UUID's version is {}, not 1", self.version()))),
            _ => Err(ValueError::mismatch(cql_type)),
        }
    }
}

impl Decode<'_> for Uuid {
    #[inline]
    fn check_type(cql_type: &CqlType) -> Result<(), ValueError> {
        require(matches!(cql_type, CqlType::Uuid | CqlType::TimeUuid), cql_type)
    }

    #[inline]
    fn decode_cell(_: &CqlType, cell: Option<&[u8]>) -> Result<Self, ValueError> {
        exactly(cell).map(Self)
    }
}
