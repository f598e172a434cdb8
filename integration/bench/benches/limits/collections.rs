//! Writes, reads and searches of documents, in both layouts.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use ringwire::documents::{Collection, Filter, Json, MAX_DEPTH, MAX_INDEX, MAX_READ_BYTES, MAX_WRITE_BYTES, Path};
use ringwire_tests::wire::{Cell, KEYSPACE, Table, Type};

use crate::documents::{self, MAX_KEY_BYTES};
use crate::meter::Meter;
use crate::meter::Size::{Large, Limit};
use crate::node::{BIGINT, BLOB, DOUBLE, Node, PACKED, SHALLOW, SHREDDED, SHREDDED_DEPTH, cell};

/// Leaves room for the few statements that every write has.
const MAX_STATEMENTS: usize = 65_530;
const MAX_ROWS_READ: usize = 250_000;

pub(crate) fn measure(meter: &mut Meter, node: &Node) -> Result<()> {
    let open = |name| node.run(|| Collection::open(&node.session, KEYSPACE, name));
    let (packed, shredded) = (open(PACKED)?, open(SHREDDED)?);
    writes(meter, node, &packed, MAX_DEPTH);
    writes(meter, node, &shredded, SHREDDED_DEPTH);

    let patch = |members: &BTreeMap<_, _>| node.run(|| packed.patch("id", "", members));
    meter.measure("packed: paths in a patch", Limit(MAX_STATEMENTS / 2), members, patch);
    let put = |members: &BTreeMap<_, _>| node.run(|| shredded.put("id", members));
    meter.measure("shredded: leaves in a write", Limit(MAX_STATEMENTS), members, put);
    let put = |members: &BTreeMap<_, _>| node.run(|| packed.put("id", members));
    meter.measure("packed: indexed members", Large(4_900), members, put);

    reads(meter, node, &packed, &open(SHALLOW)?);
    searches(meter, &packed);
    searches(meter, &shredded);
    Ok(())
}

fn writes(meter: &mut Meter, node: &Node, collection: &Collection, depth: usize) {
    let name = |what| format!("{}: {what}", collection.layout());
    let strings = |bytes: usize| vec!["x".repeat(1021); (bytes - 1) / 1024];
    // Each shredded row adds its path and a statement's header to the JSON.
    let size = Limit(if depth == SHREDDED_DEPTH { MAX_WRITE_BYTES / 20 * 19 } else { MAX_WRITE_BYTES });
    meter.measure(&name("bytes in a write"), size, strings, |value| node.run(|| collection.put("id", value)));

    let set = |path: &Path| node.run(|| collection.set("id", path, "x"));
    let deep = |levels| (0..levels).fold(Path::root(), |path, _| path.key("a"));
    meter.measure(&name("levels of a written path"), Limit(depth), deep, set);
    meter.measure(&name("array index"), Limit(MAX_INDEX as usize), |index| Path::root().index(index as u32), set);
    let put = |id: &String| node.run(|| collection.put(id, &["x"]));
    meter.measure(&name("bytes of an id"), Limit(MAX_KEY_BYTES), |bytes| "i".repeat(bytes), put);
}

fn reads(meter: &mut Meter, node: &Node, packed: &Collection, shallow: &Collection) {
    let get = |collection: &Collection| node.run(|| collection.get::<Json>("id"))?.context("no document");
    let hold = |columns: &[_], rows| node.hold(Table { columns: columns.to_vec(), rows, paging_state: None });
    // As its queries ask, a node gives one row more than the limit and no more.
    let numbers = |rows: usize| 0..rows.min(MAX_ROWS_READ + 1);

    let columns = [("path", BLOB), ("body", BLOB)];
    let small = |rows| hold(&columns, numbers(rows).map(|number| packed_row(number, "1")).collect());
    meter.measure("packed: rows in a read", Limit(MAX_ROWS_READ), small, |()| get(packed));
    // A reply of ten times this limit is past that on replies, which the lines on frames measure.
    let string = format!("\"{}\"", "x".repeat((1 << 20) - 1000));
    let large = |bytes: usize| hold(&columns, (0..(bytes >> 20).min(128)).map(|n| packed_row(n, &string)).collect());
    meter.measure("packed: bytes in a read", Limit(MAX_READ_BYTES), large, |()| get(packed));

    let values = [("text_value", Type::TEXT), ("dbl_value", DOUBLE), ("bool_value", Type::BOOLEAN), ("time", BIGINT)];
    let columns = [&[("p0", Type::TEXT)][..], &values].concat();
    let row = |number| vec![cell(format!("k{number:06}")), cell("x"), None, None, cell(1u64.to_be_bytes())];
    let leaves = |rows| hold(&columns, numbers(rows).map(row).collect());
    meter.measure("shredded: rows in a read", Limit(MAX_ROWS_READ), leaves, |()| get(shallow));
}

fn searches(meter: &mut Meter, collection: &Collection) {
    let shapes: [fn(usize) -> String; 3] = [documents::conditions, documents::alternatives, documents::members_of_in];
    for (what, text) in ["conditions", "$or", "$in"].into_iter().zip(shapes) {
        let name = format!("{}: planning bytes of {what}", collection.layout());
        let plan = |filter: &ringwire::Result<Filter>| collection.find::<Json>(filter.clone()?).explain();
        meter.measure(&name, Large(1 << 20), |bytes| Filter::parse(&text(bytes)), plan);
    }
}

fn members(count: usize) -> BTreeMap<String, &'static str> {
    (0..count).map(|number| (format!("k{number:07}"), "x")).collect()
}

/// The row that sets one member of the root, as `docs/documents-formats.md` describes it.
fn packed_row(number: usize, json: &str) -> Vec<Cell> {
    let path = [&[0x10], format!("k{number:06}").as_bytes(), &[0, 1, 0]].concat();
    let (time, write_id, place) = ((number as u64 + 1).to_be_bytes(), [0; 8], [0; 2]);
    vec![cell(path), cell([&time[..], &write_id, &place, b"S", json.as_bytes()].concat())]
}
