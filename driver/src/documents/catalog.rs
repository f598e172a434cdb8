//! Creating, opening, listing and dropping collections, and their JSON Schemas.

use std::time::Duration;

use futures::future::try_join_all;
use serde::Serialize;
use tokio::time::{Instant, sleep};

use super::collection::Collection;
use super::ddl;
use super::description::Description;
use super::errors::quoted;
use super::json::{self, Json};
use super::layout;
use super::limits::MAX_SCHEMA_BYTES;
use super::namespace::Namespace;
use super::options::Options;
use super::settings::Settings;
use super::table::Table;
use super::validation::Validator;
use crate::cluster::Node;
use crate::{Error, ErrorKind, Result, Session};

const INDEX_WAIT: Duration = Duration::from_secs(30);
const INDEX_POLL: Duration = Duration::from_millis(50);

impl Collection {
    /// Opens a collection, and first creates it if it is absent. One that exists keeps its layout and settings,
    /// whatever `settings` says.
    ///
    /// Many clients may call this at once. The keyspace must exist, and case matters in both names.
    pub async fn create(session: &Session, keyspace: &str, name: &str, settings: impl Into<Settings>) -> Result<Self> {
        Ok(Self::create_if_absent(session, keyspace, name, settings.into()).await?.0)
    }

    /// As [`create`](Self::create), but fails with [`ErrorKind::AlreadyExists`] unless this call made the collection.
    pub async fn create_new(
        session: &Session,
        keyspace: &str,
        name: &str,
        settings: impl Into<Settings>,
    ) -> Result<Self> {
        let message = || format!("the collection {} exists already", quoted(&format!("{keyspace}.{name}")));
        let (collection, is_new) = Self::create_if_absent(session, keyspace, name, settings.into()).await?;
        if is_new { Ok(collection) } else { Err(Error::new(ErrorKind::AlreadyExists, message())) }
    }

    /// Opens a collection, also one that Stargate made. The layout is read from the table.
    pub async fn open(session: &Session, keyspace: &str, name: &str) -> Result<Self> {
        if let Some(collection) = Self::load(session, keyspace, name).await? {
            return Ok(collection);
        }
        Namespace::require(session, keyspace).await?;
        Err(ddl::not_found("collection", &format!("{keyspace}.{name}")))
    }

    /// The names of a keyspace's collections, in order. Other tables are left out.
    pub async fn list(session: &Session, keyspace: &str) -> Result<Vec<String>> {
        Namespace::require(session, keyspace).await?;
        let tables = Description::of_keyspace(session, keyspace).await?;
        Ok(tables.into_iter().filter(|(_, table)| layout::is_collection(table)).map(|(name, _)| name).collect())
    }

    /// Drops a collection with all its documents. A table that is no collection is refused.
    pub async fn drop(session: &Session, keyspace: &str, name: &str) -> Result<()> {
        Self::open(session, keyspace, name).await?;
        ddl::change(session, format!("DROP TABLE IF EXISTS {}", ddl::table_name(keyspace, name))).await
    }

    /// The JSON Schema that documents must satisfy, if there is one.
    pub async fn schema(&self) -> Result<Option<Json>> {
        Ok(self.reload(None).await?.format.schema().cloned())
    }

    /// Makes later writes satisfy a JSON Schema. Stored documents are not checked. It needs the `json-schema` feature.
    ///
    /// While there is a schema, only whole documents can be written. References outside it are never fetched.
    pub fn set_schema<S: Serialize + ?Sized>(&self, schema: &S) -> impl Future<Output = Result<()>> + Send + use<S> {
        let (collection, text) = (self.clone(), json::encode(schema, &[]));
        async move {
            let schema = Json::parse(&text?)?;
            if schema.as_str().len() > MAX_SCHEMA_BYTES {
                let message = format!("the JSON Schema is past the limit of {MAX_SCHEMA_BYTES} bytes");
                return Err(Error::new(ErrorKind::TooLarge, message));
            }
            Validator::new(&schema)?;
            collection.store_schema(Some(schema)).await
        }
    }

    /// Lets any document be written again.
    pub async fn remove_schema(&self) -> Result<()> {
        self.store_schema(None).await
    }

    async fn store_schema(&self, schema: Option<Json>) -> Result<()> {
        let format = &self.reload(None).await?.format;
        // With no schema to remove, a shredded table's comment is its owner's own text.
        if format.schema() == schema.as_ref() {
            return Ok(());
        }
        let comment = ddl::literal(&format.comment(schema)?);
        let table = ddl::table_name(self.keyspace(), self.name());
        ddl::change(self.session(), format!("ALTER TABLE {table} WITH comment = {comment}")).await?;
        self.reload(None).await.map(drop)
    }

    async fn create_if_absent(
        session: &Session,
        keyspace: &str,
        name: &str,
        settings: Settings,
    ) -> Result<(Self, bool)> {
        let (layout, search) = settings.check()?;
        if let Some(collection) = Self::load(session, keyspace, name).await? {
            ddl::settle(session).await;
            collection.add_indexes(false).await?;
            return Ok((collection, false));
        }
        ddl::check_name("collection", name)?;
        Namespace::require(session, keyspace).await?;
        let is_new =
            ddl::create(session, layout::create_table(&ddl::table_name(keyspace, name), layout, &search)?).await?;
        let collection = Self::open(session, keyspace, name).await?;
        collection.add_indexes(is_new && !search.prefixes.is_empty()).await?;
        Ok((collection, is_new))
    }

    /// Also finishes what a creator that was cut off left undone, as far as the table tells what that is.
    async fn add_indexes(&self, is_new_and_searchable: bool) -> Result<()> {
        let (table, kind) = (self.last_table(), ddl::index_kind(self.session()));
        let mut missing = table.format.indexed_columns(kind, is_new_and_searchable);
        missing.retain(|column| !table.description.indexes.contains_key(column));
        if missing.is_empty() {
            return Ok(());
        }
        let name = ddl::table_name(self.keyspace(), self.name());
        for column in &missing {
            ddl::change(self.session(), ddl::create_index(&name, column, kind)).await?;
        }
        let (table, cluster) = (self.reload(None).await?, self.session().cluster());
        for column in &missing {
            let nodes = cluster.nodes().iter().filter(|node| node.is_up());
            try_join_all(nodes.map(|node| await_index(&table, &name, column, node))).await?;
        }
        Ok(())
    }
}

/// Nodes refuse to use a new index until they have built it, even on an empty table, and each coordinator hears of
/// that in its own time.
async fn await_index(table: &Table, name: &str, column: &str, coordinator: &Node) -> Result<()> {
    let restriction = match table.description.columns.get(column).map(|column| column.cql_type.as_str()) {
        Some("text") => "= 'a'",
        Some("boolean") => "= true",
        Some("set<bigint>") => "CONTAINS 1",
        _ => "= 1",
    };
    let (query, give_up) =
        (format!("SELECT key FROM {name} WHERE {column} {restriction} LIMIT 1"), Instant::now() + INDEX_WAIT);
    loop {
        match Options::default().apply(table.session.execute(&query, ())).unprepared().node(coordinator).await {
            Err(error) if matches!(error.kind(), ErrorKind::ReadFailure | ErrorKind::Server) => {
                if Instant::now() > give_up {
                    return Err(error.context(format_args!("the new index on {name} is not ready")));
                }
                sleep(INDEX_POLL).await;
            }
            // Anything else, such as too few live replicas, says nothing of the index.
            _ => return Ok(()),
        }
    }
}
