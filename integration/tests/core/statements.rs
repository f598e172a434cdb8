//! Markers, batches, conditions, timestamps and what comes back beside the rows.

use std::collections::BTreeMap;

use ringwire::types::Unset;
use ringwire::{Batch, Consistency, ErrorKind, Row, SerialConsistency, Session, Uuid, Value, Values};
use ringwire_integration::eventually;

use crate::support::{Server, on_every_release};

on_every_release!(
    values_bind_by_position_and_by_name,
    batches_mix_prepared_and_plain_statements,
    conditional_statements_say_whether_they_applied,
    writes_carry_the_clients_timestamp,
    warnings_and_tracing_ids_come_back,
    common_types_agree_with_the_servers_reading,
);

async fn values_bind_by_position_and_by_name(server: Server) {
    #[derive(Values)]
    struct Person<'a> {
        name: &'a str,
        id: i32,
    }

    server.session(&["CREATE TABLE people (id int PRIMARY KEY, name text)"]).await;
    for &version in server.protocols() {
        let session = server.session_on(version).await;
        let name = async || {
            let rows = session.execute("SELECT name FROM people WHERE id = 1", ()).await.unwrap();
            rows.one::<(Option<String>,)>().unwrap().0
        };
        let by_position = "INSERT INTO people (id, name) VALUES (?, ?)";
        let by_name = "INSERT INTO people (id, name) VALUES (:id, :name)";

        session.execute(by_name, Person { name: "it's ? :id", id: 1 }).await.unwrap();
        assert_eq!(name().await.as_deref(), Some("it's ? :id"));
        session.execute(by_position, (1, "")).await.unwrap();
        assert_eq!(name().await.as_deref(), Some(""));
        session.execute(by_position, (1, Unset)).await.unwrap();
        assert_eq!(name().await.as_deref(), Some(""));
        session.execute(by_position, (1, None::<&str>)).await.unwrap();
        assert_eq!(name().await, None);

        let cached = session.state().prepared_cache.entries;
        session.execute("UPDATE people SET name = ? WHERE id = ?", ("once", 1)).unprepared().await.unwrap();
        assert_eq!(name().await.as_deref(), Some("once"));
        assert_eq!(session.state().prepared_cache.entries, cached);
    }
}

async fn batches_mix_prepared_and_plain_statements(server: Server) {
    let schema = [
        "CREATE TABLE lines (k int, c int, v text, PRIMARY KEY (k, c))",
        "CREATE TABLE tallies (k int PRIMARY KEY, n counter)",
    ];
    server.session(&schema).await;
    let mut keys = 0..;
    for &version in server.protocols() {
        let session = server.session_on(version).await;
        let insert = session.prepare("INSERT INTO lines (k, c, v) VALUES (?, ?, ?)").await.unwrap();
        for (mut batch, k) in [Batch::logged(), Batch::unlogged()].into_iter().zip(&mut keys) {
            batch.add(&insert, (k, 1, "prepared"));
            batch.add("INSERT INTO lines (k, c, v) VALUES (?, 2, ?)", (k, "text"));
            batch.add_unprepared("INSERT INTO lines (k, c, v) VALUES (?, 3, ?)", (k, "unprepared"));
            batch.add(format!("INSERT INTO lines (k, c, v) VALUES ({k}, 4, 'literal')"), ());
            session.execute(&batch, ()).timestamp(42).await.unwrap();

            let rows = session.execute("SELECT v, writetime(v) FROM lines WHERE k = ?", (k,)).await.unwrap();
            let expected = ["prepared", "text", "unprepared", "literal"].map(|v| (v, 42));
            assert_eq!(rows.all::<(&str, i64)>().unwrap(), expected);
        }

        let k = keys.next().unwrap();
        let add = "UPDATE tallies SET n = n + ? WHERE k = ?";
        let mut batch = Batch::counter();
        batch.add(add, (5_i64, k)).add(add, (-2_i64, k));
        session.execute(&batch, ()).await.unwrap();
        let rows = session.execute("SELECT n FROM tallies WHERE k = ?", (k,)).await.unwrap();
        assert_eq!(rows.one::<(i64,)>().unwrap(), (3,));

        let mut batch = Batch::logged();
        batch.add(&insert, (k, 1, "right")).add(&insert, (k, "wrong", "type"));
        assert_eq!(session.execute(&batch, ()).await.unwrap_err().kind(), ErrorKind::Value);
        assert!(session.execute("SELECT v FROM lines WHERE k = ?", (k,)).await.unwrap().is_empty());
    }
}

async fn conditional_statements_say_whether_they_applied(server: Server) {
    server.session(&["CREATE TABLE claims (k int PRIMARY KEY, owner text)"]).await;
    for (&version, k) in server.protocols().iter().zip(0..) {
        let session = server.session_on(version).await;
        let claim = session.prepare("INSERT INTO claims (k, owner) VALUES (?, ?) IF NOT EXISTS").await.unwrap();
        // The columns of the reply differ with the outcome, so each outcome follows the other.
        for k in [k * 2, k * 2 + 1] {
            let won =
                session.execute(&claim, (k, "first")).serial_consistency(SerialConsistency::Serial).await.unwrap();
            assert!(won.applied().unwrap());
            let lost = session.execute(&claim, (k, "second")).await.unwrap();
            assert!(!lost.applied().unwrap());
            assert_eq!(lost.one::<(bool, i32, &str)>().unwrap(), (false, k, "first"));
        }

        for expected in [true, false] {
            let mut batch = Batch::logged();
            batch.add("UPDATE claims SET owner = ? WHERE k = ? IF owner = ?", ("third", k * 2, "first"));
            assert_eq!(session.execute(&batch, ()).await.unwrap().applied().unwrap(), expected);
        }
        let read = session.execute("SELECT owner FROM claims WHERE k = ?", (k * 2,));
        assert_eq!(read.consistency(Consistency::LocalSerial).await.unwrap().one::<(&str,)>().unwrap(), ("third",));
    }
}

async fn writes_carry_the_clients_timestamp(server: Server) {
    let session = server.session(&["CREATE TABLE stamped (k int PRIMARY KEY, v int)"]).await;
    let write = |k: i32, v: i32| session.execute("INSERT INTO stamped (k, v) VALUES (?, ?)", (k, v));
    let read = async |k: i32| {
        let rows = session.execute("SELECT v, writetime(v) FROM stamped WHERE k = ?", (k,)).await.unwrap();
        rows.one::<(i32, i64)>().unwrap()
    };

    write(1, 1).timestamp(2000).await.unwrap();
    write(1, 2).timestamp(1000).await.unwrap();
    assert_eq!(read(1).await, (1, 2000));

    // Falling values, because the server breaks a tie between timestamps in favour of the larger value.
    let before = session.next_timestamp();
    let pending: Vec<_> = (0..500).rev().map(|v| write(2, v).spawn()).collect();
    futures::future::try_join_all(pending).await.unwrap();
    let (last, written_at) = read(2).await;
    assert_eq!(last, 0);
    assert!((before..session.next_timestamp()).contains(&written_at));
}

async fn warnings_and_tracing_ids_come_back(server: Server) {
    server.session(&["CREATE TABLE watched (k int PRIMARY KEY)"]).await;
    for &version in server.protocols() {
        let session = server.session_on(version).await;
        let request = session.execute("SELECT count(*) FROM watched", ()).tracing(true).custom_payload("tenant", "a");
        let rows = request.await.unwrap();
        assert_eq!(rows.one::<(i64,)>().unwrap(), (0,));
        assert_eq!(rows.warnings(), ["Aggregation query used without partition key"]);
        let id = rows.tracing_id().unwrap();
        eventually("the server has stored the trace", async || has_trace(&session, id).await).await;
    }
}

async fn has_trace(session: &Session, id: Uuid) -> bool {
    let find = session.execute("SELECT request FROM system_traces.sessions WHERE session_id = ?", (id,));
    !find.consistency(Consistency::One).await.unwrap().is_empty()
}

/// Every type has its tests on 5.0; this shows that older servers describe and encode them alike.
async fn common_types_agree_with_the_servers_reading(server: Server) {
    let schema = [
        "CREATE TYPE point (x int, label text)",
        "CREATE TABLE typed (k int PRIMARY KEY, a decimal, b varint, c duration, d date, e time, f inet, g smallint, \
         h map<text, frozen<list<bigint>>>, i frozen<point>, j tuple<boolean, double>, l timestamp, m set<blob>)",
        "INSERT INTO typed (k, a, b, c, d, e, f, g, h, i, j, l, m) VALUES (0, 10357780, -129, 1mo2d3ns, '1969-12-31', \
         '23:59:59.000000001', '::1', -2, {'é': [1, -1]}, {x: 1}, (true, 0.5), -1, {0x00, 0xff})",
    ];
    server.session(&schema).await;
    let columns = "a, b, c, d, e, f, g, h, i, j, l, m";
    for (&version, k) in server.protocols().iter().zip(1..) {
        let session = server.session_on(version).await;
        let rows = session.execute(format!("SELECT {columns} FROM typed WHERE k = 0"), ()).await.unwrap();
        assert_eq!(rows.len(), 1);
        let mut values: Vec<Value> = rows.one::<Row>().unwrap().into_values();
        values.push(Value::Int(k));
        let copy = format!("INSERT INTO typed ({columns}, k) VALUES ({}?)", "?, ".repeat(12));
        session.execute(copy, values).await.unwrap();

        let json = async |k: i32| {
            let rows = session.execute(format!("SELECT JSON {columns} FROM typed WHERE k = {k}"), ()).await.unwrap();
            rows.one::<(String,)>().unwrap().0
        };
        assert_eq!(json(k).await, json(0).await);
        let rows = session.execute("SELECT h, j FROM typed WHERE k = ?", (k,)).await.unwrap();
        assert_eq!(
            rows.one::<(BTreeMap<&str, Vec<i64>>, (bool, f64))>().unwrap(),
            ([("é", vec![1, -1])].into(), (true, 0.5))
        );
    }
}
