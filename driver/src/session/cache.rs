//! Prepared statements by their text, for the session's present keyspace.

use std::sync::Arc;

use quick_cache::sync::Cache;
use ringwire_protocol::event::SchemaChange;

use super::prepared::Parsed;
use super::work::Text;
use crate::Result;
use crate::types::{Column, Uuid};
use crate::util::SingleFlight;

/// A text, the keyspace that it is read in, and the node that it is for, if only for one.
pub(super) type PrepareKey = (Arc<str>, Option<Arc<String>>, Option<Uuid>);

pub(super) struct PreparedCache {
    statements: Cache<Arc<str>, Arc<Parsed>>,
    pub(super) preparing: SingleFlight<PrepareKey, Result<Arc<Parsed>>>,
}

impl PreparedCache {
    pub(super) fn new(capacity: usize) -> Self {
        Self { statements: Cache::new(capacity), preparing: SingleFlight::new() }
    }

    #[inline]
    pub(super) fn find(&self, text: &str) -> Option<Arc<Parsed>> {
        self.statements.get(text).filter(|parsed| !parsed.is_outdated())
    }

    pub(super) fn find_in_own_keyspace(&self, text: &Text) -> Option<Arc<Parsed>> {
        self.find(&text.cql).filter(|parsed| text.keyspace.is_none() || text.keyspace == parsed.text.keyspace)
    }

    pub(super) fn insert(&self, parsed: Arc<Parsed>) {
        self.statements.insert(parsed.text.cql.clone(), parsed);
    }

    pub(super) fn clear(&self) {
        self.statements.clear();
    }

    pub(super) fn len(&self) -> usize {
        self.statements.len()
    }

    pub(super) fn hits(&self) -> u64 {
        self.statements.hits()
    }

    /// A statement's id depends on its text alone, so the server cannot tell us that its markers have new types.
    pub(super) fn on_schema_change(&self, change: &SchemaChange) {
        let is_affected = |column: &Column| {
            column.keyspace() == change.keyspace
                && match change.target.as_str() {
                    "TABLE" => change.name.as_deref() == Some(column.table()),
                    "KEYSPACE" => change.change == "DROPPED",
                    _ => true,
                }
        };
        if change.change != "CREATED" {
            self.statements.retain(|_, parsed| {
                if parsed.markers.iter().chain(&parsed.table).any(is_affected) {
                    parsed.mark_outdated();
                }
                !parsed.is_outdated()
            });
        }
    }
}
