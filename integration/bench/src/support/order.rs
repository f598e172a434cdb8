//! The document that the benchmarks store.

use fastrand::Rng;
use serde_json::{Value, json};

/// A shop's order of 54 leaves and about 1 kB, the same for the same number. Only `reference` is unique.
pub(crate) fn order(number: u64) -> Value {
    let mut rng = Rng::with_seed(number);
    let lines: Vec<Value> = (0..8).map(|_| line(&mut rng)).collect();
    json!({
        "reference": reference(number),
        "state": rng.choice(["open", "paid", "sent", "returned"]),
        "created": format!("2026-{:02}-{:02}T{:02}:30:00Z", rng.u8(1..13), rng.u8(1..29), rng.u8(0..24)),
        "amount": price(&mut rng, 2_000),
        "currency": "EUR",
        "buyer": {
            "name": format!("Buyer {}", word(&mut rng, 8)),
            "email": format!("{}@example.org", word(&mut rng, 10)),
            "member": rng.bool(),
            "address": {
                "street": format!("Harbour Road {}", rng.u16(1..400)),
                "postcode": format!("{:05}", rng.u32(..100_000)),
                "town": format!("Town {}", rng.u16(..500)),
                "country": rng.choice(["NO", "DE", "PT"]),
            },
        },
        "labels": ["online", "first-order"],
        "lines": lines,
    })
}

/// The `reference` of an order.
pub(crate) fn reference(number: u64) -> String {
    format!("R-{number:09}")
}

fn line(rng: &mut Rng) -> Value {
    json!({
        "article": format!("A-{:05}", rng.u32(..40_000)),
        "name": format!("Article {}", word(rng, 10)),
        "count": rng.u8(1..7),
        "price": price(rng, 250),
        "wrapped": rng.u8(..8) == 0,
    })
}

/// Never a whole number, which the shredded layout would hand back as an integer.
fn price(rng: &mut Rng, below: u32) -> f64 {
    f64::from(rng.u32(..below) * 100 + rng.u32(1..100)) / 100.0
}

fn word(rng: &mut Rng, letters: usize) -> String {
    (0..letters).map(|_| rng.lowercase()).collect()
}
