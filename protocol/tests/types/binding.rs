//! Whole lists of values and whole rows, and what their errors say.

use std::collections::HashMap;

use ringwire_protocol::types::CqlType::{Int, Text};
use ringwire_protocol::types::{Captured, Columns, Encode, MaybeUnset, Row, RowIter, Value, ValueError, Values};

use crate::{assert_fails, hex};

fn columns() -> Columns {
    Columns::new([("id", Int), ("name", Text)])
}

fn bind(values: impl Values) -> Result<Vec<u8>, ValueError> {
    let mut bytes = Vec::new();
    values.encode(&columns(), &mut bytes).map(|()| bytes)
}

#[test]
fn every_kind_of_list_binds_alike() {
    let expected = Ok(hex("00000004 00000007 00000001 78"));
    assert_eq!(bind((7, "x")), expected);
    assert_eq!(bind(vec![Value::from(7), Value::from("x")]), expected);
    assert_eq!(bind([&7 as &dyn Encode, &"x"]), expected);
    assert_eq!(bind(HashMap::from([("name", Value::from("x")), ("id", Value::from(7))])), expected);
}

#[test]
fn null_and_unset_differ_and_survive_a_copy() {
    let bytes = bind((None::<i32>, MaybeUnset::<&str>::from(None))).unwrap();
    assert_eq!(bytes, hex("ffffffff fffffffe"));
    assert_eq!(bind(Captured::from_encoded(&columns(), &bytes).unwrap()), Ok(bytes));
}

#[test]
fn an_error_names_the_marker_and_both_types_but_not_the_value() {
    let error = bind((String::from("secret"), "x")).unwrap_err();
    assert_eq!(error.to_string(), "cannot bind String to marker `id` of type int: int maps to i32");
    assert_eq!(error.column(), Some("id"));
    assert_fails(bind((7,)), "the statement has 2 markers (id int, name text) but was given 1 value");
    assert_fails(bind(HashMap::from([("id", 7)])), "no value is named for marker `name` of type text");
}

#[test]
fn a_wrong_row_type_fails_before_any_row() {
    assert_fails(
        RowIter::<(i32, Option<Vec<u8>>)>::new(&columns(), &[], 0),
        "cannot read column `name` of type text as Option<Vec<u8>>: text maps to String or &str",
    );
    assert_fails(RowIter::<(i32,)>::new(&columns(), &[], 0), "cannot read 2 columns (id int, name text) as (i32,)");
}

#[test]
fn rows_follow_a_bad_one_but_not_a_cut() {
    let (columns, good) = (columns(), bind((7, "x")).unwrap());
    let page = [&bind((Value::Null, "y")).unwrap(), &good, &good[..good.len() - 1]].concat();
    let rows: Vec<_> = RowIter::<(i32, &str)>::new(&columns, &page, 4).unwrap().map(Result::ok).collect();
    assert_eq!(rows, [None, Some((7, "x")), None]);
    let row = RowIter::<Row>::new(&columns, &good, 1).unwrap().next().unwrap().unwrap();
    assert_eq!(row.get("name"), Some(&Value::from("x")));
}
