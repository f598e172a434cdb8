//! Requests that are given up, and sessions that are closed, at awkward moments.

use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use ringwire::{ErrorKind, Session};
use ringwire_integration::{eventually, unique};

use crate::support::Server;

/// The server answers with the number that it was sent.
const ECHO: &str = "SELECT (int) ? FROM system.local WHERE key = 'local'";

#[tokio::test(flavor = "multi_thread")]
async fn no_request_gets_the_reply_to_an_abandoned_one() {
    for &version in Server::V5_0.protocols() {
        let session = Server::V5_0.session_on(version).await;
        let echo = session.prepare(ECHO).await.unwrap();
        let caller = async |first: i32| {
            for n in first..first + 100 {
                match n % 3 {
                    0 => drop(session.execute(&echo, (-1,)).into_future().now_or_never()),
                    1 => drop(session.execute(&echo, (-1,)).spawn()),
                    _ => drop(session.execute(&echo, (-1,)).deadline(Duration::from_millis(1)).await),
                }
                assert_eq!(session.execute(&echo, (n,)).await.unwrap().one::<(i32,)>().unwrap(), (n,));
            }
        };
        join_all((0..32).map(|n| caller(n * 1000))).await;

        let is_idle = || session.state().nodes.iter().all(|node| node.in_flight == 0 && node.orphans == 0);
        eventually("every stream id is free", async || is_idle()).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn closing_ends_every_request() {
    let session = Server::V5_0.session(&[]).await;
    let echo = session.prepare(ECHO).await.unwrap();
    let pending: Vec<_> = (0..3000).map(|n| session.execute(&echo, (n,)).spawn()).collect();
    session.close().await;
    for (n, outcome) in (0..).zip(join_all(pending).await) {
        match outcome {
            Ok(rows) => assert_eq!(rows.one::<(i32,)>().unwrap(), (n,)),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Closed, "{error}"),
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_server_sees_no_connection_of_a_closed_or_dropped_session() {
    let witness = Server::V5_0.session(&[]).await;
    let name = unique("application");
    let builder = Server::V5_0.builder().await.application_name(&name);

    let (closed, dropped) = (builder.clone().connect().await.unwrap(), builder.clone().connect().await.unwrap());
    // Each has a control connection and a pool of one.
    assert_eq!(connections_of(&witness, &name).await, 4);
    closed.close().await;
    drop(dropped);
    for micros in (0..20_000).step_by(500) {
        drop(tokio::time::timeout(Duration::from_micros(micros), builder.clone().connect()).await);
    }
    eventually("the connections close", async || connections_of(&witness, &name).await == 0).await;
}

async fn connections_of(witness: &Session, application: &str) -> usize {
    let rows =
        witness.execute("SELECT client_options['APPLICATION_NAME'] FROM system_views.clients", ()).await.unwrap();
    rows.all::<(Option<&str>,)>().unwrap().iter().filter(|(name,)| *name == Some(application)).count()
}
