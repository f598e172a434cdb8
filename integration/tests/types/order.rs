//! The server sorts an unfrozen set itself, which shows the order that we must give to a frozen one.

use std::collections::HashSet;
use std::net::IpAddr;

use fastrand::Rng;
use ringwire::types::{CqlType, Date, Decimal, Time, Timestamp, Varint};
use ringwire::{Encode, Uuid, Value};

use crate::{Raw, keyspace_with, select};

const ELEMENT_TYPES: &str = "ascii; text; blob; boolean; tinyint; smallint; int; bigint; varint; float; double; decimal; \
    uuid; timeuuid; inet; timestamp; date; time; frozen<list<int>>; frozen<set<double>>; frozen<map<int, varint>>; \
    frozen<tuple<boolean, int>>; frozen<pair>; frozen<vector<float, 2>>; frozen<vector<varint, 2>>";

#[tokio::test]
async fn sets_are_sent_in_the_servers_order() {
    let columns: Vec<_> =
        ELEMENT_TYPES.split("; ").enumerate().map(|(index, element)| format!("c{index} set<{element}>")).collect();
    let table = format!("CREATE TABLE t (id int PRIMARY KEY, {})", columns.join(", "));
    let session = keyspace_with(&["CREATE TYPE pair (a boolean, b smallint)", &table]).await;
    let mut random = Rng::with_seed(9042);
    for index in 0..columns.len() {
        let insert = session.prepare(format!("INSERT INTO t (id, c{index}) VALUES (1, ?)")).await.unwrap();
        let set_type = insert.markers()[0].cql_type();
        let CqlType::Set(element) = set_type else { panic!("{set_type} is not a set") };
        let elements: Vec<_> = (0..60).map(|_| random_value(element, &mut random)).collect();
        session.execute(&insert, (&elements,)).await.unwrap();

        let mut ours = Vec::new();
        elements.encode_as(set_type, &mut ours).unwrap();
        assert_eq!(select::<Raw>(&session, &format!("SELECT c{index} FROM t")).await, Raw(Some(ours)), "{set_type}");
    }
}

#[tokio::test]
async fn a_hash_set_in_a_key_finds_its_row_and_its_token() {
    let session = keyspace_with(&["CREATE TABLE t (id frozen<tuple<set<int>>> PRIMARY KEY)"]).await;
    session.execute("INSERT INTO t (id) VALUES (({-3, -2, -1, 0, 1, 2, 3, 4}))", ()).await.unwrap();
    let find = session.prepare("SELECT token(id) FROM t WHERE id = ?").await.unwrap();
    let key = ((-3..=4).collect::<HashSet<_>>(),);
    let (token,): (i64,) = session.execute(&find, (&key,)).await.unwrap().one().unwrap();
    assert_eq!(find.token((&key,)).unwrap(), Some(ringwire::Token(token)));
}

/// Values come from few enough that they often agree in their first parts.
fn random_value(cql_type: &CqlType, random: &mut Rng) -> Value {
    let (length, small) = (random.usize(0..3), random.i32(-300..300));
    let bytes: [u8; 16] = std::array::from_fn(|_| random.choice([0x00, 0x7F, 0x80, 0xFF]).unwrap());
    let uuid =
        |version: u128, mask: u128| Uuid::from_u128(u128::from_be_bytes(bytes) & mask & !(15 << 76) | version << 76);
    let mut inner = |cql_type| random_value(cql_type, random);
    match cql_type {
        CqlType::Ascii => small.to_string().into(),
        CqlType::Text => bytes[..length].iter().map(|&byte| char::from(byte)).collect::<String>().into(),
        CqlType::Blob => bytes[..length].into(),
        CqlType::Boolean => (small < 0).into(),
        CqlType::TinyInt => (small / 3).into(),
        CqlType::SmallInt | CqlType::Int | CqlType::BigInt => small.into(),
        CqlType::Varint => Varint::from_be_bytes(&bytes[..length * 5]).into(),
        CqlType::Float | CqlType::Double => [f32::NAN, f32::NEG_INFINITY, f32::INFINITY, -0.0, 0.0]
            .get(small as usize % 16)
            .map_or(small as f32, |&x| x)
            .into(),
        CqlType::Decimal => Decimal { unscaled: (small / 10).into(), scale: length as i32 - 1 }.into(),
        CqlType::Uuid => uuid([1, 4, 7][length], 0x8000_0000_8000_0100_8080_0000_0000_0080).into(),
        CqlType::TimeUuid => uuid(1, 0x8000_0000_8000_0100_8080_0000_0000_0080).into(),
        CqlType::Inet if small < 0 => IpAddr::from([bytes[0], 0, 0, bytes[1]]).into(),
        CqlType::Inet => IpAddr::from(bytes).into(),
        CqlType::Timestamp => Timestamp(small.into()).into(),
        CqlType::Date => Date(small).into(),
        CqlType::Time => Time(small.abs().into()).into(),
        CqlType::List(element) | CqlType::Set(element) => Value::List((0..length).map(|_| inner(element)).collect()),
        CqlType::Map(key, value) => Value::Map((0..length).map(|_| (inner(key), inner(value))).collect()),
        CqlType::Vector(element, dimension) => Value::Vector((0..*dimension).map(|_| inner(element)).collect()),
        CqlType::Tuple(types) => Value::Tuple(vec![(length > 0).then(|| inner(&types[0])).into(), inner(&types[1])]),
        CqlType::Udt(udt) => {
            Value::Udt(udt.fields().iter().take(length).map(|(name, field)| (name.clone(), inner(field))).collect())
        }
        other => panic!("no random value for {other}"),
    }
}
