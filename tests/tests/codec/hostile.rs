//! No bytes from a server cause a panic, or an allocation out of proportion to them.

use bytes::BufMut;
use fastrand::Rng;
use ringwire_tests::exercise;
use ringwire_tests::wire::specimens::replies;
use ringwire_tests::wire::{Put, Reply};

use crate::responses::{request, write};
use crate::samples::{MAX_BODY, MODES, V4, cut, for_seeds, mutate, noise};

/// What a decoder may set aside for a body that a header has announced, and for one segment.
const FRAMING_ALLOWANCE: u64 = (2 << 20) + (256 << 10);
const RESPONSE_ALLOWANCE: u64 = 64 << 10;

#[test]
fn every_fuzz_target_accepts_its_samples_and_survives_their_mutations() {
    for parser in exercise::PARSERS {
        let samples = (parser.samples)();
        assert!(samples.iter().all(|sample| (parser.run)(sample)), "{} refuses a sample", parser.name);
        for_seeds(2000, |random| {
            let mut input = random.choice(&samples).unwrap().clone();
            mutate(random, &mut input);
            within(FRAMING_ALLOWANCE, || (parser.run)(&input));
        });
    }
}

#[test]
fn mutated_responses_are_harmless() {
    let (replies, mut refused) = (replies(), 0);
    for_seeds(20_000, |random| {
        let (mut header, mut body) = write(&request(random.u8(4..=5)), random.choice(&replies).unwrap());
        mutate(random, &mut body);
        if random.u8(..10) == 0 {
            (header.flags, header.opcode) = (random.u8(..16), random.u8(..0x12));
        }
        refused += usize::from(!within(RESPONSE_ALLOWANCE, || exercise::response(header, &body)));
    });
    assert!((2000..18_000).contains(&refused), "{refused} were refused: the mutations test too little");
}

#[test]
fn arbitrary_cells_of_arbitrary_types_are_harmless() {
    let mut accepted = 0;
    for_seeds(20_000, |random| {
        let (mut option, mut cell) = (Vec::new(), Vec::new());
        put_type(random, 3, &mut option);
        put_value(random, 3, &mut cell);
        accepted += usize::from(within(RESPONSE_ALLOWANCE, || read_cell(&option, &cell)));
    });
    assert!(accepted > 1000, "only {accepted} were accepted: the cells test too little");
}

#[test]
fn mutated_frames_are_harmless_even_with_right_checksums() {
    for_seeds(5000, |random| {
        let mode = random.choice(MODES).unwrap();
        let mut envelopes = [mode.envelope(1, &b"abc".repeat(40)), mode.envelope(2, &noise(random, 20))].concat();
        mutate(random, &mut envelopes);
        let mut wire = mode.framing().wrap(envelopes);
        if random.u8(..4) == 0 {
            mutate(random, &mut wire);
        }
        within(FRAMING_ALLOWANCE, || mode.decode(cut(random, &wire)).ok());
    });
}

#[test]
fn a_header_alone_allocates_little() {
    for length in [MAX_BODY as u32, MAX_BODY as u32 + 1, u32::MAX] {
        let header = [&[0x84, 0, 0, 1, 0x08][..], &length.to_be_bytes()].concat();
        let outcome = within(FRAMING_ALLOWANCE, || V4[0].decode([&header[..]]));
        assert_eq!(outcome.is_ok(), length as usize == MAX_BODY);
    }
}

#[test]
fn a_small_compressed_body_cannot_claim_to_be_large() {
    // Each claims 200 MB: lz4 in four bytes, and snappy as a varint.
    for (mode, body) in [(V4[1], [0x0B, 0xEB, 0xC2, 0x00, 0]), (V4[2], [0x80, 0x84, 0xAF, 0x5F, 0])] {
        let wire = [&[0x84, 0x01, 0, 1, 0x08, 0, 0, 0, 5][..], &body].concat();
        assert!(within(RESPONSE_ALLOWANCE, || mode.decode([&wire[..]])).is_err());
    }
}

#[test]
fn every_count_and_length_is_checked_before_allocating() {
    for (version, reply) in [4, 5].into_iter().flat_map(|version| replies().into_iter().map(move |r| (version, r))) {
        let (header, body) = write(&request(version), &reply);
        for start in 0..body.len().saturating_sub(3) {
            for number in [i32::MAX, 1 << 24, 0xFFFF, -1, i32::MIN] {
                let mut body = body.clone();
                body[start..start + 4].copy_from_slice(&number.to_be_bytes());
                within(RESPONSE_ALLOWANCE, || exercise::response(header, &body));
            }
        }
    }
}

#[test]
fn rows_of_no_columns_cannot_be_counted_in_billions() {
    let mut body = Vec::new();
    [2, 0, 0, i32::MAX].into_iter().for_each(|number| body.put_i32(number));
    let (header, body) = write(&request(4), &Reply::Raw { flags: 0, opcode: 0x08, body });
    assert!(!exercise::response(header, &body));
}

#[test]
fn deeply_nested_types_are_refused_without_using_up_the_stack() {
    let lists = [[0, 0x20].repeat(100_000), vec![0, 0x09]].concat();
    assert!(!read_cell(&lists, b""));
    // A class that cannot be understood may be kept as an opaque type, so either answer will do.
    read_cell(&custom(&format!("{}Int32Type{}", "ListType(".repeat(6000), ")".repeat(6000))), b"");
}

#[test]
fn a_vector_cannot_claim_a_huge_dimension() {
    for element in ["FloatType", "UTF8Type", "VectorType(FloatType, 2147483647)", "VectorType(FloatType, 0)"] {
        let class = format!("VectorType({element}, 2147483647)");
        let class = class.replace("Vector", "#Vector").replace("Float", "#Float").replace("UTF8", "#UTF8");
        let option = custom(&class.replace('#', "org.apache.cassandra.db.marshal."));
        within(RESPONSE_ALLOWANCE, || read_cell(&option, &[0; 8]));
    }
}

#[test]
fn a_null_element_of_a_collection_is_a_null_or_an_error() {
    use ringwire::types::{Columns, CqlType, RowIter};

    let columns =
        Columns::new([("numbers", CqlType::read(&mut ringwire_protocol::Reader::new(&[0, 0x20, 0, 9])).unwrap())]);
    let mut page = Vec::new();
    [8, 1, -1].into_iter().for_each(|number| page.put_i32(number));
    let optional = RowIter::<(Vec<Option<i32>>,)>::new(&columns, &page, 1).unwrap().next().unwrap();
    assert_eq!(optional.unwrap().0, [None]);
    let error = RowIter::<(Vec<i32>,)>::new(&columns, &page, 1).unwrap().next().unwrap().unwrap_err();
    assert!(error.to_string().contains("null"), "{error}");
}

fn within<T>(allowance: u64, work: impl FnOnce() -> T) -> T {
    let mut outcome = None;
    let peak = allocation_counter::measure(|| outcome = Some(work())).bytes_max;
    assert!(peak <= allowance, "{peak} bytes were allocated");
    outcome.unwrap()
}

/// Reads a page whose one column has the type `option`, and whose one row holds `cell`.
fn read_cell(option: &[u8], cell: &[u8]) -> bool {
    let mut body = Vec::new();
    [2, 1, 1].into_iter().for_each(|number| body.put_i32(number));
    ["shop", "items", "cell"].iter().for_each(|name| body.put_string(name));
    body.put_slice(option);
    body.put_i32(1);
    body.put_cell(Some(cell));
    let (header, body) = write(&request(5), &Reply::Raw { flags: 0, opcode: 0x08, body });
    exercise::response(header, &body)
}

fn custom(class: &str) -> Vec<u8> {
    let mut option = vec![0, 0];
    option.put_string(class);
    option
}

fn put_type(random: &mut Rng, depth: u8, out: &mut Vec<u8>) {
    let (id, children) = match random.u8(..if depth == 0 { 6 } else { 11 }) {
        0..5 => (random.u16(1..=0x15), 0),
        5 => {
            let element = random.choice(["FloatType", "UTF8Type", "DecimalType", "DurationType"]).unwrap();
            let (marshal, dimension) = ("org.apache.cassandra.db.marshal", random.u8(..4));
            return out.extend(custom(&format!("{marshal}.VectorType({marshal}.{element}, {dimension})")));
        }
        6 => (0x20, 1),
        7 => (0x21, 2),
        8 => (0x22, 1),
        kind => (u16::from(kind) + 0x27, random.u16(..3)),
    };
    out.put_u16(id);
    if id == 0x30 {
        ["shop", "address"].iter().for_each(|name| out.put_string(name));
    }
    if id >= 0x30 {
        out.put_u16(children);
    }
    for _ in 0..children {
        if id == 0x30 {
            out.put_string("field");
        }
        put_type(random, depth - 1, out);
    }
}

/// Bytes with the shape of some value, whatever the type.
fn put_value(random: &mut Rng, depth: u8, out: &mut Vec<u8>) {
    if depth == 0 || random.bool() {
        let length = random.choice([0, 1, 2, 3, 4, 4, 5, 8, 8, 12, 16]).unwrap();
        let (first, rest) = (random.choice([0, 0x7F, 0x80, 0xFF]).unwrap(), random.choice([0, 0xFF]).unwrap());
        let extreme = (0..length).map(|index| if index == 0 { first } else { rest }).collect();
        return out.extend(if random.bool() { noise(random, length) } else { extreme });
    }
    let cells = random.i32(..).rem_euclid(3);
    if random.bool() {
        out.put_i32(cells);
    }
    for _ in 0..cells {
        let mut cell = Vec::new();
        put_value(random, depth - 1, &mut cell);
        out.put_cell((random.u8(..8) > 0).then_some(&cell));
    }
}
