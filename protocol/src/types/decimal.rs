use std::fmt;
use std::str::FromStr;

use super::decode::{non_null, require};
use super::encode::put;
use super::literal::Hex;
use super::{CqlType, Decode, Encode, Encoded, Value, ValueError, Varint};

/// Past this many zeros after the point, a decimal displays with an exponent.
const MAX_LEADING_ZEROS: usize = 20;

/// A `decimal`: `unscaled` × 10<sup>−`scale`</sup>. For arithmetic, use the `bigdecimal` or `rust_decimal` feature.
///
/// The scale is kept exactly, so `1.0` and `1.00` are not equal.
///
/// ```
/// # use ringwire_protocol::types::Decimal;
/// let price: Decimal = "-12.50".parse()?;
/// assert_eq!(price, Decimal { unscaled: (-1250).into(), scale: 2 });
/// assert_eq!(price.to_string(), "-12.50");
/// # Ok::<(), ringwire_protocol::types::ValueError>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Decimal {
    /// The digits, without the point.
    pub unscaled: Varint,
    /// How many of them follow the point. A negative scale adds zeros before it.
    pub scale: i32,
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(digits) = self.unscaled.digits() else {
            let bytes = [&self.scale.to_be_bytes(), self.unscaled.as_be_bytes()].concat();
            return write!(f, "blobAsDecimal({})", Hex(&bytes));
        };
        let magnitude = match usize::try_from(self.scale) {
            Ok(0) => digits,
            Ok(scale) if scale <= digits.len() + MAX_LEADING_ZEROS => {
                let padded = format!("{digits:0>width$}", width = scale + 1);
                let (whole, fraction) = padded.split_at(padded.len() - scale);
                format!("{whole}.{fraction}")
            }
            _ => format!("{digits}E{:+}", -i64::from(self.scale)),
        };
        f.pad_integral(!self.unscaled.is_negative(), "", &magnitude)
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Decimal {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let exponent = exponent.parse::<i64>().ok().filter(|_| !fraction.starts_with(['-', '+']));
        let exponent = exponent.ok_or_else(|| ValueError::new("the text is not a number"))?;
        let scale = i32::try_from(fraction.len() as i128 - i128::from(exponent));
        let scale = scale.map_err(|_| ValueError::out_of_range("decimal"))?;
        Ok(Self { unscaled: [whole, fraction].concat().parse()?, scale })
    }
}

impl Encode for Decimal {
    fn to_value(&self) -> Result<Value, ValueError> {
        Ok(Value::Decimal(self.clone()))
    }

    fn encode_as(&self, cql_type: &CqlType, out: &mut Vec<u8>) -> Result<Encoded, ValueError> {
        Self::check_type(cql_type)?;
        out.extend_from_slice(&self.scale.to_be_bytes());
        put(out, self.unscaled.as_be_bytes())
    }
}

impl Decode<'_> for Decimal {
    fn check_type(cql_type: &CqlType) -> Result<(), ValueError> {
        require(matches!(cql_type, CqlType::Decimal), cql_type)
    }

    fn decode_cell(_: &CqlType, cell: Option<&[u8]>) -> Result<Self, ValueError> {
        let bytes = non_null(cell)?;
        match bytes.split_first_chunk() {
            Some((scale, unscaled @ [_, ..])) => {
                Ok(Self { unscaled: Varint::from_be_bytes(unscaled), scale: i32::from_be_bytes(*scale) })
            }
            _ => Err(ValueError::wrong_length(bytes.len())),
        }
    }
}
