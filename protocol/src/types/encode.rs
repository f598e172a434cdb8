use std::any::type_name;
use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use super::{CqlType, Value, ValueError};

/// A Rust value that can be written to one cell.
///
/// The column's type decides the bytes, so an `i32` can be bound to a `bigint`, and an `i64` to an `int` if it fits.
/// To implement it, convert to a [`Value`]. Override [`encode_as`](Self::encode_as) too where that copy matters.
///
/// ```
/// # use ringwire_protocol::types::{Encode, Value, ValueError};
/// struct Celsius(f64);
///
/// impl Encode for Celsius {
///     fn to_value(&self) -> Result<Value, ValueError> {
///         Ok(Value::Double(self.0))
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written to a CQL column",
    note = "derive `Encode` for it, or turn on the ringwire feature for its crate"
)]
pub trait Encode {
    /// An owned copy, used when the column's type is not known yet. It must encode as `self` does.
    fn to_value(&self) -> Result<Value, ValueError>;

    /// Appends the bytes of this value as a `cql_type`, with no length before them.
    fn encode_as(&self, cql_type: &CqlType, out: &mut Vec<u8>) -> Result<Encoded, ValueError> {
        self.to_value()?.encode_as(cql_type, out)
    }

    /// What errors call this value.
    #[doc(hidden)]
    fn rust_type(&self) -> &'static str {
        type_name::<Self>()
    }
}

/// What [`Encode::encode_as`] wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Encoded {
    /// The bytes of a value, of which there may be none.
    Bytes,
    /// Nothing, as the value is null.
    Null,
    /// Nothing, as the column is to be left as it is.
    Unset,
}

/// Leaves a column as it is. Unlike null, it deletes nothing and writes no tombstone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Unset;

/// A value, or [`Unset`]. It converts from an `Option`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MaybeUnset<T> {
    /// Leave the column as it is.
    #[default]
    Unset,
    /// Write this.
    Set(T),
}

impl<T> From<Option<T>> for MaybeUnset<T> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Unset, Self::Set)
    }
}

impl Encode for Unset {
    fn to_value(&self) -> Result<Value, ValueError> {
        Ok(Value::Unset)
    }
}

impl<T: Encode> Encode for MaybeUnset<T> {
    fn to_value(&self) -> Result<Value, ValueError> {
        match self {
            Self::Unset => Ok(Value::Unset),
            Self::Set(value) => value.to_value(),
        }
    }

    #[inline]
    fn encode_as(&self, cql_type: &CqlType, out: &mut Vec<u8>) -> Result<Encoded, ValueError> {
        match self {
            Self::Unset => Ok(Encoded::Unset),
            Self::Set(value) => value.encode_as(cql_type, out),
        }
    }
}

impl<T: Encode> Encode for Option<T> {
    fn to_value(&self) -> Result<Value, ValueError> {
        self.as_ref().map_or(Ok(Value::Null), T::to_value)
    }

    #[inline]
    fn encode_as(&self, cql_type: &CqlType, out: &mut Vec<u8>) -> Result<Encoded, ValueError> {
        self.as_ref().map_or(Ok(Encoded::Null), |value| value.encode_as(cql_type, out))
    }
}

macro_rules! encode_pointee {
    ($($pointer:ty $(where T: $bound:path)?),*) => {$(
        impl<T: Encode + ?Sized $(+ $bound)?> Encode for $pointer {
            fn to_value(&self) -> Result<Value, ValueError> {
                (**self).to_value()
            }

            #[inline]
            fn encode_as(&self, cql_type: &CqlType, out: &mut Vec<u8>) -> Result<Encoded, ValueError> {
                (**self).encode_as(cql_type, out)
            }

            fn rust_type(&self) -> &'static str {
                (**self).rust_type()
            }
        }
    )*};
}
encode_pointee!(&T, Box<T>, Rc<T>, Arc<T>, Cow<'_, T> where T: ToOwned);

/// Appends `bytes` as the whole of a value.
#[inline]
pub(super) fn put(out: &mut Vec<u8>, bytes: &[u8]) -> Result<Encoded, ValueError> {
    out.extend_from_slice(bytes);
    Ok(Encoded::Bytes)
}

/// Appends a `[value]`: a length, then whatever `write` appends.
#[inline]
pub(super) fn with_length(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<Encoded, ValueError>,
) -> Result<Encoded, ValueError> {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    let encoded = write(out)?;
    let length = match encoded {
        Encoded::Bytes => wire_int(out.len().saturating_sub(start + 4))?,
        Encoded::Null => -1,
        Encoded::Unset => -2,
    };
    if let Some(slot) = out.get_mut(start..start + 4) {
        slot.copy_from_slice(&length.to_be_bytes());
    }
    Ok(encoded)
}

/// A length or count as the protocol's `[int]`.
#[inline]
pub(super) fn wire_int(size: usize) -> Result<i32, ValueError> {
    i32::try_from(size).map_err(|_| ValueError::new("the value is larger than the protocol's limit of 2 GiB"))
}
