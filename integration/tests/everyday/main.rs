//! Bulk writes, scans, the schema, scripts and traces, against real Cassandra.

mod bulk;
mod outage;
mod scan;
mod schema;
mod script;
mod trace;

use ringwire::Session;
use ringwire_integration::{node, unique};
use tokio::sync::OnceCell;

/// A session on the shared node, in the keyspace that these tests share. Each test makes its own tables.
async fn connect() -> (Session, &'static str) {
    static KEYSPACE: OnceCell<String> = OnceCell::const_new();
    let keyspace = KEYSPACE.get_or_init(async || new_keyspace(&node().url(), 1).await.1).await;
    (Session::builder().url(node().url()).keyspace(keyspace).connect().await.unwrap(), keyspace)
}

/// A session in a keyspace of its own.
async fn new_keyspace(url: &str, replicas: usize) -> (Session, String) {
    let name = unique("everyday");
    let replication = format!("{{'class': 'SimpleStrategy', 'replication_factor': {replicas}}}");
    let session = Session::connect(url).await.unwrap();
    session.run_script(&format!("CREATE KEYSPACE {name} WITH replication = {replication}; USE {name}")).await.unwrap();
    (session, name)
}

async fn count(session: &Session, table: &str) -> i64 {
    session.execute(format!("SELECT count(*) FROM {table}"), ()).await.unwrap().one::<(i64,)>().unwrap().0
}

/// The number of requests that the session has sent.
fn requests(session: &Session) -> u64 {
    session.state().nodes.iter().map(|node| node.requests).sum()
}

#[track_caller]
fn assert_error<T>(result: ringwire::Result<T>, kind: ringwire::ErrorKind, words: &str) {
    let error = result.err().expect("an error");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}
