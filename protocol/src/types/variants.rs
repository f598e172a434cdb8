//! Derived enums, which are stored as text or as a number.

use super::{Value, ValueError};

/// A discriminant, as an `int` unless it needs more.
pub fn variant_number(number: i128) -> Value {
    i32::try_from(number).map_or_else(|_| super::integers::bigint_if_it_fits(number), Value::Int)
}

/// The error for a stored value that no variant has.
#[cold]
pub fn no_variant(variants: &str) -> ValueError {
    ValueError::new(format!("the value is not one of {variants}"))
}
