//! CQL types and values.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use ringwire::types::{CqlType, Decimal, Varint};
use ringwire::{Decode, Encode, Value};
use ringwire_protocol::Reader;

use crate::meter::Meter;
use crate::meter::Size::{Large, Limit};

const MAX_DIGITS: usize = 20_000;
const ELEMENTS: usize = 100_000;

pub(crate) fn measure(meter: &mut Meter) {
    let read_type = |bytes: &Vec<u8>| CqlType::read(&mut Reader::new(bytes));
    let lists = |levels: usize| [[0, 0x20].repeat(levels - 1), vec![0, 0x09]].concat();
    meter.measure("type: levels of nesting", Limit(CqlType::MAX_DEPTH), lists, read_type);
    let tuple = |parts: usize| [&[0, 0x31], &(parts as u16).to_be_bytes()[..], &[0, 0x09].repeat(parts)].concat();
    meter.measure("type: parts of a tuple", Large(u16::MAX.into()), tuple, read_type);
    meter.measure("type: levels of a class name", Large(6_000), class_name, read_type);

    let (digits, size) = (|count| "7".repeat(count), Limit(MAX_DIGITS));
    meter.measure("varint: digits parsed", size, digits, |text| text.parse::<Varint>());
    meter.measure(
        "decimal: digits parsed",
        size,
        |count| format!("7.{}", digits(count - 1)),
        |text| text.parse::<Decimal>(),
    );
    let (varint, show) =
        (|bytes| Varint::from_be_bytes(&vec![0x77; bytes]), |number: &Varint| anyhow::Ok(number.to_string()));
    meter.measure("varint: bytes shown in decimal", Large(8_300), varint, show);
    meter.measure("varint: bytes shown past that", Large(1 << 20), varint, show);
    let scaled = |exponent| format!("1e{exponent}");
    let show = |text: &String| text.parse::<Decimal>().map(|number| number.to_string());
    meter.measure("decimal: exponent shown", Large(2_000_000_000), scaled, show);

    let (list, size) = (CqlType::list(CqlType::Text), Large(ELEMENTS));
    let (set, map) = (CqlType::set(CqlType::Text), CqlType::map(CqlType::Text, CqlType::Int));
    let texts = |count: usize| (0..count).map(|number| number.to_string());
    meter.measure("list: elements", size, |count| Vec::from_iter(texts(count)), |value| round_trip(value, &list));
    meter.measure("set: elements", size, |count| texts(count).collect::<HashSet<_>>(), |value| round_trip(value, &set));
    let entries = |count| texts(count).zip(0..).collect::<HashMap<_, i32>>();
    meter.measure("map: entries", size, entries, |value| round_trip(value, &map));
    let vector = |count| (vec![0.5f32; count], CqlType::vector(CqlType::Float, count));
    meter.measure("vector: elements", size, vector, |(value, cql_type)| round_trip(value, cql_type));
    meter.measure("set: levels of sets in sets", Large(CqlType::MAX_DEPTH - 1), sets, |(value, cql_type)| {
        round_trip(value, cql_type)
    });
}

fn round_trip(value: &impl Encode, cql_type: &CqlType) -> Result<Value> {
    let mut bytes = Vec::new();
    _ = value.encode_as(cql_type, &mut bytes)?;
    Ok(Value::decode_cell(cql_type, Some(&bytes))?)
}

/// What lies below the deepest level is not refused, but stays a custom type.
fn class_name(levels: usize) -> Vec<u8> {
    let name = "ListType(".repeat(levels) + "Int32Type" + &")".repeat(levels);
    [&[0, 0], &(name.len() as u16).to_be_bytes(), name.as_bytes()].concat()
}

/// Each level holds the next and an empty set, which must be put in order.
fn sets(levels: usize) -> (Value, CqlType) {
    let innermost = (Value::Set(vec![Value::Int(1)]), CqlType::set(CqlType::Int));
    (1..levels).fold(innermost, |(value, cql_type), _| {
        (Value::Set(vec![value, Value::Set(Vec::new())]), CqlType::set(cql_type))
    })
}
