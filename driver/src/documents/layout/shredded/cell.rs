//! How Stargate spells segments and leaves, and what it cannot spell.

use std::fmt::Display;

use crate::documents::errors::{corrupt, input_at};
use crate::documents::json::{Container, Decimal, Node};
use crate::documents::path::Segment;
use crate::{Error, Result};

pub(super) const FIRST_INDEX: &str = "[000000]";
pub(super) const LAST_INDEX: &str = "[999999]";
const EMPTY_OBJECT: &str = "EMPTYOBJ-bccbeee1-6173-4120-8492-7d7bafaefb1f";
const EMPTY_ARRAY: &str = "EMPTYARRAY-9df4802a-c135-42d6-8be3-d23d9520a4e7";

/// What the value columns of a row hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Leaf<'a> {
    Null,
    Text(&'a str),
    Double(f64),
    Bool(bool),
}

pub(super) fn cannot_hold(path: &[Segment], what: impl Display) -> Error {
    input_at(path, format!("the shredded layout cannot hold {what}; the packed layout can"))
}

/// The text of a segment, or else what it is that the layout cannot hold.
pub(super) fn encode_segment(segment: &Segment) -> Result<String, &'static str> {
    match segment {
        Segment::Index(index) => Ok(format!("[{index:06}]")),
        Segment::Key(key) if key.is_empty() => Err("the empty key"),
        Segment::Key(key) if (FIRST_INDEX..=LAST_INDEX).contains(&key.as_str()) => {
            Err("a key that sorts among the array indexes")
        }
        Segment::Key(key) => Ok(key.clone()),
    }
}

pub(super) fn decode_segment(text: &str) -> Segment {
    let digits = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let digits = digits.filter(|digits| digits.len() == 6 && digits.bytes().all(|byte| byte.is_ascii_digit()));
    digits.and_then(|digits| digits.parse().ok()).map_or_else(|| Segment::Key(text.to_owned()), Segment::Index)
}

impl<'a> Leaf<'a> {
    /// From a scalar or an empty container at `path`.
    pub(super) fn of(node: &'a Node<'_>, path: &[Segment]) -> Result<Self> {
        Ok(match node {
            Node::Null => Self::Null,
            Node::Bool(value) => Self::Bool(*value),
            Node::Number(text) => Self::Double(
                exact_double(text).ok_or_else(|| cannot_hold(path, "a number that a double would change"))?,
            ),
            Node::String(text) if text == EMPTY_OBJECT || text == EMPTY_ARRAY => {
                return Err(cannot_hold(path, "a string that is its marker for an empty container"));
            }
            Node::String(text) => Self::Text(text),
            Node::Object(_) => Self::Text(EMPTY_OBJECT),
            Node::Array(_) => Self::Text(EMPTY_ARRAY),
        })
    }

    pub(super) fn into_node(self) -> Result<Node<'a>> {
        Ok(match self {
            Self::Null => Node::Null,
            Self::Bool(value) => Node::Bool(value),
            Self::Double(number) if number.is_finite() => Node::Number(print_double(number).into()),
            Self::Double(number) => return Err(corrupt(format_args!("a row holds the number {number}"))),
            Self::Text(EMPTY_OBJECT) => Container::Object.empty(),
            Self::Text(EMPTY_ARRAY) => Container::Array.empty(),
            Self::Text(text) => Node::String(text.into()),
        })
    }
}

/// The double that reads back as the same value.
fn exact_double(text: &str) -> Option<f64> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite())?;
    let printed = print_double(number);
    (printed == text || Decimal::new(&printed) == Decimal::new(text)).then_some(number)
}

/// Where two spellings are equally short, `Display` can pick another than serde_json, whose must read back.
fn print_double(number: f64) -> String {
    let text = serde_json::Value::from(number).to_string().replace("e+", "e");
    let spelled_out = text.split_once('e').and_then(|(mantissa, exponent)| {
        let exponent: usize = exponent.parse().ok().filter(|&exponent| exponent < 21)?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        (fraction.len() <= exponent).then(|| format!("{whole}{fraction:0<exponent$}"))
    });
    spelled_out.unwrap_or_else(|| text.strip_suffix(".0").unwrap_or(&text).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_that_come_back_are_held() {
        for (text, back) in [
            ("1.0", "1"),
            ("0.1", "0.1"),
            ("1E3", "1000"),
            ("1e300", "1e300"),
            ("-1.25e18", "-1250000000000000000"),
            ("773476882292100.2", "773476882292100.2"),
            ("9007199254740992", "9007199254740992"),
        ] {
            assert_eq!(exact_double(text).map(print_double).as_deref(), Some(back));
        }
        for text in ["9007199254740993", "0.10000000000000000001", "1e999", "1e-999"] {
            assert_eq!(exact_double(text), None, "{text}");
        }
        let mut random = fastrand::Rng::with_seed(1);
        for number in (0..10_000).map(|_| f64::from_bits(random.u64(..))).filter(|number| number.is_finite()) {
            assert_eq!(exact_double(&serde_json::to_string(&number).unwrap()), Some(number));
        }
    }

    #[test]
    fn keys_are_never_taken_for_indexes() {
        for key in ["", "[000001]", "[1]", "[5"] {
            assert!(encode_segment(&Segment::Key(key.into())).is_err(), "{key}");
        }
        for segment in [Segment::Key("[+00001]".into()), Segment::Key("[a]".into()), Segment::Index(12)] {
            assert_eq!(decode_segment(&encode_segment(&segment).unwrap()), segment);
        }
    }
}
