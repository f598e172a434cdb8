use std::time::Duration;

use ringwire::{ErrorKind, Uuid};

use crate::{assert_error, connect};

#[tokio::test]
async fn a_trace_tells_what_the_coordinator_did() {
    let (session, _) = connect().await;
    let query = "SELECT key FROM system.local WHERE key = ?";
    let rows = session.execute(query, ("local",)).tracing(true).await.unwrap();
    let trace = session.trace(rows.tracing_id().unwrap()).await.unwrap();

    assert_eq!(trace.coordinator, rows.coordinator().unwrap().address().ip());
    assert_eq!((&*trace.request, &*trace.parameters["query"]), ("Execute CQL3 prepared query", query));
    assert!(trace.duration > Duration::ZERO && trace.client.is_some());
    let read = trace.events.iter().find(|event| event.activity.contains("single-partition query")).unwrap();
    assert!(read.source == trace.coordinator && read.elapsed.is_some());
    assert_eq!(trace.to_string().lines().count(), 1 + trace.events.len());
}

#[tokio::test]
async fn a_trace_shows_no_password_literal() {
    let (session, _) = connect().await;
    session.execute("CREATE TABLE logins (k int PRIMARY KEY, password text)", ()).await.unwrap();
    let update = session.execute("UPDATE logins SET password = 'hunter2' WHERE k = 1", ()).unprepared();
    let trace = session.trace(update.tracing(true).await.unwrap().tracing_id().unwrap()).await.unwrap();
    assert_eq!(trace.parameters["query"], "UPDATE logins SET password = '***' WHERE k = 1");
    assert!(!format!("{trace:?}").contains("hunter2"));
}

#[tokio::test]
async fn a_trace_prints_each_event_as_one_plain_line() {
    let (session, _) = connect().await;
    let select = session.execute("SELECT key\nFROM system.local WHERE key = '\x1b[2J'", ()).tracing(true);
    let trace = session.trace(select.await.unwrap().tracing_id().unwrap()).await.unwrap();
    let table = trace.to_string();
    assert!(table.contains("SELECT key FROM system.local") && !table.contains('\x1b'), "{table:?}");
    assert_eq!(table.lines().count(), 1 + trace.events.len());
}

#[tokio::test]
async fn an_unknown_trace_is_not_found() {
    let (session, _) = connect().await;
    assert_error(session.trace(Uuid::from_u128(7)).await, ErrorKind::NotFound, "no finished trace");
}
