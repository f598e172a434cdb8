use std::collections::BTreeMap;
use std::sync::Arc;

use crate::types::{Uuid, Value};

/// A keyspace and what it holds, at one moment. All names are exact and unquoted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Keyspace {
    /// The keyspace's name.
    pub name: String,
    /// The strategy under `class`, and its options.
    pub replication: BTreeMap<String, String>,
    /// Whether writes go to the commit log.
    pub durable_writes: bool,
    /// The tables, by name.
    pub tables: BTreeMap<String, Arc<Table>>,
    /// The materialized views, by name.
    pub views: BTreeMap<String, Arc<Table>>,
    /// The user-defined types, by name.
    pub types: BTreeMap<String, UserType>,
}

/// A table or a materialized view.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Table {
    /// The name of its keyspace.
    pub keyspace: String,
    /// Its own name.
    pub name: String,
    /// Tells it from an earlier table of the same name.
    pub id: Uuid,
    /// The partition key and the clustering key, each in order, then static and regular columns, each by name.
    pub columns: Vec<Column>,
    /// The secondary indexes, in order of name.
    pub indexes: Vec<Index>,
    /// The other settings that the server keeps, such as `compaction` and `default_time_to_live`.
    pub options: BTreeMap<String, Value>,
    /// The definition, if this is a materialized view.
    pub view: Option<View>,
}

impl Table {
    /// The column with exactly this name.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The columns of the partition key, in order.
    pub fn partition_key(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.kind == ColumnKind::PartitionKey)
    }

    /// The columns of the clustering key, in order.
    pub fn clustering_key(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.kind == ColumnKind::Clustering)
    }

    /// The comment, which is empty unless one was set.
    pub fn comment(&self) -> &str {
        self.options.get("comment").and_then(Value::as_str).unwrap_or_default()
    }
}

/// A column of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Column {
    /// The column's name.
    pub name: String,
    /// Its type as CQL, such as `map<text, frozen<address>>`.
    pub cql_type: String,
    /// Its part in the table.
    pub kind: ColumnKind,
    /// Whether it is a clustering column in descending order.
    pub is_descending: bool,
}

/// The part that a column plays in its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ColumnKind {
    /// Decides which nodes hold a row.
    PartitionKey,
    /// Orders the rows of a partition.
    Clustering,
    /// Has one value for a whole partition.
    Static,
    /// Has one value for each row.
    Regular,
}

/// A secondary index.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Index {
    /// The index's name.
    pub name: String,
    /// What is indexed, as CQL: a column, or a part of one such as `keys(tags)`.
    pub target: String,
    /// The implementation as it was named after `USING`, or `None` for the built-in one.
    pub class: Option<String>,
    /// The implementation's own options.
    pub options: BTreeMap<String, String>,
}

/// What a materialized view selects.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct View {
    /// The name of the table that it follows, in the same keyspace.
    pub base_table: String,
    /// Its `WHERE` clause, as CQL.
    pub where_clause: String,
    /// Whether it was defined with `SELECT *`.
    pub includes_all_columns: bool,
}

/// A user-defined type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UserType {
    /// The type's name.
    pub name: String,
    /// The name of each field and its type as CQL, in order.
    pub fields: Vec<(String, String)>,
}
