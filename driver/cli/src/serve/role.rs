//! A role's session, and the collections opened through it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::http::StatusCode;
use quick_cache::sync::Cache;
use ringwire::documents::{Collection, Layout};
use ringwire::{ErrorKind, Session};

use super::reply::{Refusal, Reply};
use crate::args::CollectionName;

const MAX_COLLECTIONS: usize = 512;

/// A collection is bound to its session, so one role never uses what another opened.
pub(super) struct Role {
    pub(super) session: Session,
    collections: Cache<(CollectionName, u64), Collection>,
    /// Counts the schema changes made through this server by any role. Cassandra announces them a little later.
    changes: Arc<AtomicU64>,
}

impl Role {
    pub(super) fn new(session: Session, changes: Arc<AtomicU64>) -> Self {
        Self { session, collections: Cache::new(MAX_COLLECTIONS), changes }
    }

    pub(super) async fn open(&self, name: &CollectionName) -> Reply<Collection> {
        let open = async { Ok(Collection::open(&self.session, &name.keyspace, &name.name).await?) };
        self.cached(name, open).await
    }

    pub(super) async fn open_or_create(&self, name: &CollectionName, layout: Layout) -> Reply<Collection> {
        let open_or_create = async {
            match Collection::open(&self.session, &name.keyspace, &name.name).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                opened => return Ok(opened?),
            }
            let (session, name) = (self.session.clone(), name.clone());
            self.change_schema(async move { Collection::create(&session, &name.keyspace, &name.name, layout).await })
                .await
        };
        self.cached(name, open_or_create).await
    }

    /// Runs to its end even if the client hangs up, and makes every role open its collections afresh.
    pub(super) async fn change_schema<T: Send + 'static>(
        &self,
        change: impl Future<Output = ringwire::Result<T>> + Send + 'static,
    ) -> Reply<T> {
        let changes = self.changes.clone();
        let task = tokio::spawn(async move {
            let result = change.await;
            if result.is_ok() {
                changes.fetch_add(1, Ordering::Relaxed);
            }
            result
        });
        Ok(task.await.map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))??)
    }

    /// Requests that arrive together share one `load`.
    async fn cached(&self, name: &CollectionName, load: impl Future<Output = Reply<Collection>>) -> Reply<Collection> {
        let key = (name.clone(), self.session.schema_epoch() + self.changes.load(Ordering::Relaxed));
        match self.collections.get(&key) {
            Some(collection) => Ok(collection),
            None => Box::pin(self.collections.get_or_insert_async(&key, load)).await,
        }
    }
}
