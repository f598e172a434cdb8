//! Changes to the schema.

use super::description::{IndexKind, is_name};
use super::errors::{input, quoted};
use crate::cluster::Node;
use crate::cql::quote_identifier;
use crate::{Error, ErrorKind, Result, Session, Value};

/// The longest name that every version of Cassandra allows.
const MAX_NAME: usize = 48;

/// Two nodes that each create one table give it different ids. So every client sends DDL to this one.
pub(super) fn agreed_node(session: &Session) -> Option<Node> {
    session.cluster().nodes().iter().filter(|node| node.is_up()).min_by_key(|node| node.host_id()).cloned()
}

pub(super) async fn change(session: &Session, statement: String) -> Result<()> {
    let mut request = session.execute(statement, ()).unprepared();
    if let Some(node) = agreed_node(session) {
        request = request.node(&node);
    }
    request.await.map(drop)
}

/// Runs a `CREATE`, and tells whether it was this one that made the thing.
pub(super) async fn create(session: &Session, statement: String) -> Result<bool> {
    match change(session, statement).await {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            settle(session).await;
            Ok(false)
        }
        result => result.map(|()| true),
    }
}

/// Waits for what another client has just changed to reach every node.
pub(super) async fn settle(session: &Session) {
    // Nodes of different versions never agree, and their tables work all the same.
    if let Err(error) = session.await_schema_agreement().await {
        tracing::warn!(target: "ringwire::cluster", %error, "going on without schema agreement");
    }
}

/// The best kind of index that every node has.
pub(super) fn index_kind(session: &Session) -> IndexKind {
    if session.cluster().nodes().iter().filter_map(Node::major_version).any(|major| major < 5) {
        IndexKind::Ordinary
    } else {
        IndexKind::Sai
    }
}

pub(super) fn create_index(table: &str, column: &str, kind: IndexKind) -> String {
    match kind {
        IndexKind::Ordinary => format!("CREATE INDEX IF NOT EXISTS ON {table} ({column})"),
        IndexKind::Sai => {
            format!("CREATE CUSTOM INDEX IF NOT EXISTS ON {table} ({column}) USING 'StorageAttachedIndex'")
        }
    }
}

pub(super) fn check_name(what: &str, name: &str) -> Result<()> {
    if is_name(name) && name.len() <= MAX_NAME {
        return Ok(());
    }
    Err(input(format!(
        "{} cannot name a {what}: use 1 to {MAX_NAME} ASCII letters, digits and underscores",
        quoted(name)
    )))
}

pub(super) fn not_found(what: &str, name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("the {what} {} does not exist", quoted(name)))
}

pub(super) fn table_name(keyspace: &str, name: &str) -> String {
    format!("{}.{}", quote_identifier(keyspace), quote_identifier(name))
}

/// DDL takes no bound values.
pub(super) fn literal(text: &str) -> String {
    Value::Text(text.to_owned()).to_string()
}
