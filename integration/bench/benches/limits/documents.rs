//! JSON, paths and filters, which need no node.

use ringwire::documents::{Filter, Json, MAX_DEPTH, Path, Pattern, field};

use crate::meter::Meter;
use crate::meter::Size::{Large, Limit};

pub(crate) const MAX_KEY_BYTES: usize = 8 << 10;
const MAX_FILTER_BYTES: usize = 1 << 20;

pub(crate) fn measure(meter: &mut Meter) {
    let json = |text: &String| Json::parse(text);
    let array = |element: &str, bytes| list("[", |_| element.to_owned(), "]", bytes);
    meter.measure("JSON: levels of nesting", Limit(MAX_DEPTH), |levels| nest("[", "1", "]", levels), json);
    meter.measure("JSON: bytes of small numbers", Large(1 << 20), |bytes| array("1", bytes), json);
    meter.measure("JSON: bytes of escapes", Large(1 << 20), escapes, json);
    meter.measure("JSON: digits of a number", Large(1 << 20), |digits| "7".repeat(digits), json);
    meter.measure("JSON: bytes of members", Large(1 << 20), |bytes| list("{", member, "}", bytes), json);
    let deep_and_wide = |bytes| nest(r#"{"key":"#, &array("1", bytes), "}", MAX_DEPTH - 1);
    meter.measure("JSON: bytes at the deepest level", Large(1 << 20), deep_and_wide, json);

    let path = |text: &String| Path::parse(text);
    meter.measure("path: segments", Limit(MAX_DEPTH), |segments| vec!["a"; segments].join("."), path);
    meter.measure("path: bytes", Limit(MAX_KEY_BYTES), |bytes| "k".repeat(bytes), path);
    let choices = |bytes| list("", |number| format!("k{number}"), "", bytes);
    meter.measure("path: bytes of choices", Limit(MAX_KEY_BYTES), choices, |text| Pattern::parse(text));

    let (filter, size) = (|text: &String| Filter::parse(text), Limit(MAX_FILTER_BYTES));
    meter.measure("filter: bytes of conditions", size, conditions, filter);
    meter.measure("filter: bytes of $or", size, alternatives, filter);
    meter.measure("filter: bytes of $in", size, members_of_in, filter);
    let negations = |levels: usize| nest(r#"{"$not":"#, r#"{"a":{"$eq":1}}"#, "}", levels - 2);
    meter.measure("filter: levels of nesting", Limit(MAX_DEPTH), negations, filter);
    let negated = |bytes| nest(r#"{"$not":"#, &alternatives(bytes - 1000), "}", MAX_DEPTH - 4);
    meter.measure("filter: bytes at the deepest level", size, negated, filter);
    let chain =
        |&count: &usize| anyhow::Ok((0..count).fold(Filter::all(), |filter, number| filter.and(field("a").ne(number))));
    meter.measure("filter: calls of `and`", Large(50_000), |count| count, chain);
}

pub(crate) fn conditions(bytes: usize) -> String {
    list("{", |number| format!(r#""k{number}":{{"$eq":{number}}}"#), "}", bytes)
}

pub(crate) fn alternatives(bytes: usize) -> String {
    list(r#"{"$or":["#, |number| format!(r#"{{"a":{{"$eq":{number}}}}}"#), "]}", bytes)
}

pub(crate) fn members_of_in(bytes: usize) -> String {
    list(r#"{"a":{"$in":["#, |number| number.to_string(), "]}}", bytes)
}

/// As many items as fit in `bytes`, with commas between them.
fn list(open: &str, item: impl Fn(usize) -> String, close: &str, bytes: usize) -> String {
    let mut text = format!("{open}{}", item(0));
    for item in (1..).map(item) {
        if text.len() + 1 + item.len() + close.len() > bytes {
            break;
        }
        text.extend([",", &item]);
    }
    text + close
}

fn nest(open: &str, core: &str, close: &str, levels: usize) -> String {
    open.repeat(levels) + core + &close.repeat(levels)
}

fn member(number: usize) -> String {
    format!(r#""k{number}":null"#)
}

fn escapes(bytes: usize) -> String {
    format!("\"{}\"", r"\u00e9\n".repeat(bytes / 8))
}
