use std::fmt;

use super::elements::{expect_end, write_vector_element};
use super::encode::{put, wire_int, with_length};
use super::named::bind_by_name;
use super::values::{bind, wrong_count};
use super::{Columns, CqlType, Decode, Encode, Encoded, Value, ValueError, Values};
use crate::Reader;

/// An owned copy of a statement's values, made by [`Values::capture`]. `Debug` shows them as CQL literals.
#[derive(Clone, Default)]
pub struct Captured {
    /// The names are empty unless `is_named`.
    values: Vec<(String, Held)>,
    is_named: bool,
}

/// A value that could not be copied fails when it is bound, so that the error can name its marker.
#[derive(Clone)]
struct Held {
    value: Result<Value, ValueError>,
    rust_type: &'static str,
}

impl Captured {
    /// Copies values that bind by position.
    pub fn positional<'v>(values: impl IntoIterator<Item = &'v dyn Encode>) -> Self {
        Self { is_named: false, ..Self::named(values.into_iter().map(|value| ("", value))) }
    }

    /// Copies values that bind by name.
    pub fn named<'v>(values: impl IntoIterator<Item = (&'v str, &'v dyn Encode)>) -> Self {
        let hold = |value: &dyn Encode| Held { value: value.to_value(), rust_type: value.rust_type() };
        Self {
            values: values.into_iter().map(|(name, value)| (name.to_owned(), hold(value))).collect(),
            is_named: true,
        }
    }

    /// Reads back what [`Values::encode`] wrote for these markers.
    #[doc(hidden)]
    pub fn from_encoded(markers: &Columns, bytes: &[u8]) -> Result<Self, ValueError> {
        let mut reader = Reader::new(bytes);
        let mut values = Vec::with_capacity(markers.len());
        for marker in markers {
            let is_unset = reader.clone().int()? == -2;
            let value = Value::decode_cell(marker.cql_type(), reader.bytes()?);
            let value = if is_unset { Value::Unset } else { value.map_err(|error| error.reading(marker, "Value"))? };
            values.push((String::new(), Held { rust_type: value.rust_type(), value: Ok(value) }));
        }
        expect_end(&reader).map(|()| Self { values, is_named: false })
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Whether the values bind by name.
    pub fn is_named(&self) -> bool {
        self.is_named
    }

    /// Appends the values for a statement that is not prepared, each after its name if it has one, with no count.
    ///
    /// No column types are known, so each value takes its natural one: an `i32` is an `int`, a `Vec` is a list.
    #[doc(hidden)]
    pub fn encode_untyped(&self, out: &mut Vec<u8>) -> Result<(), ValueError> {
        for (index, (name, held)) in self.values.iter().enumerate() {
            if self.is_named {
                let length = u16::try_from(name.len()).map_err(|_| ValueError::new("a value's name is over 64 KiB"))?;
                out.extend_from_slice(&length.to_be_bytes());
                out.extend_from_slice(name.as_bytes());
            }
            with_length(out, |out| write_untyped(held.value()?, out)).map_err(|error| match self.is_named {
                true => error.context(format_args!("cannot bind the value named `{name}`")).with_column(name),
                false => error.context(format_args!("cannot bind value {}", index + 1)),
            })?;
        }
        Ok(())
    }
}

impl Values for Captured {
    fn encode(&self, markers: &Columns, out: &mut Vec<u8>) -> Result<(), ValueError> {
        if self.is_named {
            return bind_by_name(&self.values[..], markers, out);
        }
        if markers.len() != self.len() {
            return Err(wrong_count(markers, self.len()));
        }
        self.values.iter().zip(markers).try_for_each(|((_, held), marker)| bind(held, marker, out))
    }

    fn capture(&self) -> Result<Captured, ValueError> {
        Ok(self.clone())
    }
}

impl fmt::Debug for Captured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        super::literal::write_separated(f, ["[", "]"], &self.values, |f, (name, held)| {
            if self.is_named {
                write!(f, "{name}: ")?;
            }
            match &held.value {
                Ok(value) => write!(f, "{value}"),
                Err(error) => write!(f, "<{error}>"),
            }
        })
    }
}

impl Held {
    fn value(&self) -> Result<&Value, ValueError> {
        self.value.as_ref().map_err(ValueError::clone)
    }
}

impl Encode for Held {
    fn to_value(&self) -> Result<Value, ValueError> {
        self.value.clone()
    }

    fn encode_as(&self, cql_type: &CqlType, out: &mut Vec<u8>) -> Result<Encoded, ValueError> {
        self.value()?.encode_as(cql_type, out)
    }

    fn rust_type(&self) -> &'static str {
        self.rust_type
    }
}

fn write_untyped(value: &Value, out: &mut Vec<u8>) -> Result<Encoded, ValueError> {
    match value {
        Value::List(items) | Value::Set(items) => {
            put(out, &wire_int(items.len())?.to_be_bytes())?;
            write_each_untyped(items, out)
        }
        Value::Map(entries) => {
            put(out, &wire_int(entries.len())?.to_be_bytes())?;
            write_each_untyped(entries.iter().flat_map(|(key, value)| [key, value]), out)
        }
        Value::Tuple(parts) => write_each_untyped(parts, out),
        // Written in the struct's order, two fields of one type could be swapped with no error from anyone.
        Value::Udt(_) => Err(ValueError::new("a user-defined type needs a prepared statement, to match its fields")),
        Value::Vector(items) => {
            let packed_size = items.first().and_then(|item| natural_type(item).packed_size());
            for item in items {
                write_vector_element(packed_size, out, |out| write_untyped(item, out))?;
            }
            Ok(Encoded::Bytes)
        }
        scalar => scalar.encode_as(&natural_type(scalar), out),
    }
}

fn write_each_untyped<'v>(
    values: impl IntoIterator<Item = &'v Value>,
    out: &mut Vec<u8>,
) -> Result<Encoded, ValueError> {
    for value in values {
        if with_length(out, |out| write_untyped(value, out))? == Encoded::Unset {
            return Err(ValueError::new("only a whole column can be unset"));
        }
    }
    Ok(Encoded::Bytes)
}

/// The type of a scalar or a vector. Anything else counts as a blob, as it too has no fixed size.
fn natural_type(value: &Value) -> CqlType {
    match value {
        Value::Boolean(_) => CqlType::Boolean,
        Value::TinyInt(_) => CqlType::TinyInt,
        Value::SmallInt(_) => CqlType::SmallInt,
        Value::Int(_) => CqlType::Int,
        Value::BigInt(_) | Value::Counter(_) => CqlType::BigInt,
        Value::Varint(_) => CqlType::Varint,
        Value::Float(_) => CqlType::Float,
        Value::Double(_) => CqlType::Double,
        Value::Decimal(_) => CqlType::Decimal,
        Value::Text(_) => CqlType::Text,
        Value::Uuid(_) => CqlType::Uuid,
        Value::Inet(_) => CqlType::Inet,
        Value::Timestamp(_) => CqlType::Timestamp,
        Value::Date(_) => CqlType::Date,
        Value::Time(_) => CqlType::Time,
        Value::Duration(_) => CqlType::Duration,
        Value::Vector(items) => CqlType::vector(items.first().map_or(CqlType::Blob, natural_type), items.len()),
        _ => CqlType::Blob,
    }
}
