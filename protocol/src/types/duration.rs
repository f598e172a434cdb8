use std::fmt;
use std::time::Duration;

use super::decode::{decode_via, non_null, require};
use super::elements::expect_end;
use super::{CqlType, Decode, Encode, Encoded, Value, ValueError, vint};
use crate::Reader;

/// A `duration`. Months and days vary in length, so they are kept apart. The three parts must not differ in sign.
///
/// ```
/// # use ringwire_protocol::types::CqlDuration;
/// assert_eq!(CqlDuration { months: 14, days: 3, nanoseconds: 90_000_000_000 }.to_string(), "1y2mo3d1m30s");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CqlDuration {
    /// Calendar months.
    pub months: i32,
    /// Calendar days.
    pub days: i32,
    /// Everything shorter.
    pub nanoseconds: i64,
}

impl CqlDuration {
    /// A duration with no calendar part.
    pub(super) fn from_nanoseconds(nanoseconds: i128) -> Result<Self, ValueError> {
        let nanoseconds = nanoseconds.try_into().map_err(|_| ValueError::out_of_range("duration"))?;
        Ok(Self { months: 0, days: 0, nanoseconds })
    }

    /// The length of a duration with no calendar part.
    pub(super) fn to_nanoseconds(self) -> Result<i64, ValueError> {
        match self {
            Self { months: 0, days: 0, nanoseconds } => Ok(nanoseconds),
            _ => Err(ValueError::new("months and days have no fixed length; read it as a CqlDuration")),
        }
    }

    fn check_signs(self) -> Result<(), ValueError> {
        let parts = self.parts();
        if parts.iter().any(|&part| part < 0) && parts.iter().any(|&part| part > 0) {
            return Err(ValueError::new("the months, days and nanoseconds differ in sign"));
        }
        Ok(())
    }

    fn parts(self) -> [i64; 3] {
        [self.months.into(), self.days.into(), self.nanoseconds]
    }
}

impl fmt::Display for CqlDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SECOND: u64 = 1_000_000_000;
        const UNITS: [&[(u64, &str)]; 3] = [
            &[(12, "y"), (1, "mo")],
            &[(1, "d")],
            &[(3600 * SECOND, "h"), (60 * SECOND, "m"), (SECOND, "s"), (1_000_000, "ms"), (1000, "us"), (1, "ns")],
        ];
        if *self == Self::default() {
            return f.write_str("0s");
        }
        if self.parts().iter().any(|&part| part < 0) {
            f.write_str("-")?;
        }
        for (part, units) in self.parts().into_iter().zip(UNITS) {
            let mut left = part.unsigned_abs();
            for &(size, symbol) in units {
                if left >= size {
                    write!(f, "{}{symbol}", left / size)?;
                    left %= size;
                }
            }
        }
        Ok(())
    }
}

impl Encode for CqlDuration {
    fn to_value(&self) -> Result<Value, ValueError> {
        Ok(Value::Duration(*self))
    }

    fn encode_as(&self, cql_type: &CqlType, out: &mut Vec<u8>) -> Result<Encoded, ValueError> {
        Self::check_type(cql_type)?;
        self.check_signs()?;
        self.parts().into_iter().for_each(|part| vint::write_signed(part, out));
        Ok(Encoded::Bytes)
    }
}

impl Decode<'_> for CqlDuration {
    fn check_type(cql_type: &CqlType) -> Result<(), ValueError> {
        require(matches!(cql_type, CqlType::Duration), cql_type)
    }

    fn decode_cell(cql_type: &CqlType, cell: Option<&[u8]>) -> Result<Self, ValueError> {
        let mut reader = Reader::new(non_null(cell)?);
        let mut read = || vint::read_signed(&mut reader);
        let narrow = |part: i64| i32::try_from(part).map_err(|_| ValueError::out_of_range(cql_type));
        let duration = Self { months: narrow(read()?)?, days: narrow(read()?)?, nanoseconds: read()? };
        expect_end(&reader)?;
        duration.check_signs().map(|()| duration)
    }
}

impl Encode for Duration {
    fn to_value(&self) -> Result<Value, ValueError> {
        CqlDuration::from_nanoseconds(self.as_nanos().cast_signed()).map(Value::Duration)
    }
}

decode_via! {
    impl<'a> Duration = CqlDuration => |duration| {
        duration.to_nanoseconds()?.try_into().map(Duration::from_nanos).map_err(|_| ValueError::out_of_range("Duration"))
    };
}
