//! The time to decode a page that is already in memory: `cargo bench -p ringwire-derive --bench rows`.

extern crate ringwire_protocol as ringwire;

use std::hint::black_box;
use std::time::{Duration, Instant};

use ringwire::types::{Columns, CqlType, FromRow, Row, RowIter, Values};
use ringwire_derive::FromRow;

const ROWS: usize = 5000;
const ROUNDS: usize = 500;

#[derive(FromRow)]
#[expect(dead_code, reason = "only the decoding matters")]
struct InOrder<'a> {
    id: i64,
    name: &'a str,
    age: i32,
    score: f64,
}

#[derive(FromRow)]
#[expect(dead_code, reason = "only the decoding matters")]
struct Reordered<'a> {
    score: f64,
    id: i64,
    age: i32,
    name: &'a str,
}

fn main() {
    let types = [CqlType::BigInt, CqlType::Text, CqlType::Int, CqlType::Double];
    let columns = Columns::new(["id", "name", "age", "score"].into_iter().zip(types));
    let mut page = Vec::new();
    for id in 0..ROWS {
        (id, format!("the name of user {id:07}"), id % 90, 0.5).encode(&columns, &mut page).unwrap();
    }

    let cases: [(&str, &dyn Fn() -> Duration); 5] = [
        ("tuple", &|| time::<(i64, &str, i32, f64)>(&columns, &page)),
        ("struct, in the columns' order", &|| time::<InOrder<'_>>(&columns, &page)),
        ("struct, in another order", &|| time::<Reordered<'_>>(&columns, &page)),
        ("tuple with a String", &|| time::<(i64, String, i32, f64)>(&columns, &page)),
        ("Row", &|| time::<Row>(&columns, &page)),
    ];
    // The cases take turns, so that other load on the machine falls on all alike.
    let rounds: Vec<_> = (0..ROUNDS).map(|_| cases.map(|(_, case)| case())).collect();
    for (index, (name, _)) in cases.iter().enumerate() {
        let mut times: Vec<_> = rounds.iter().map(|round| round[index]).collect();
        times.sort();
        println!("{name:32}{:>5} µs for {ROWS} rows (median)", times[ROUNDS / 2].as_micros());
    }
}

#[inline(never)]
fn time<'a, T: FromRow<'a>>(columns: &'a Columns, page: &'a [u8]) -> Duration {
    let start = Instant::now();
    for row in RowIter::<T>::new(black_box(columns), black_box(page), ROWS).unwrap() {
        black_box(row.unwrap());
    }
    start.elapsed()
}
