//! Reading one document.

use std::marker::PhantomData;

use futures::future::BoxFuture;
use serde::de::DeserializeOwned;

use super::collection::Collection;
use super::json;
use super::limits::check_id;
use super::options::Options;
use super::path::Path;
use super::pattern::IntoPattern;
use super::projection::Projection;
use crate::Result;
use crate::session::override_setters;

/// A read of one document, or of a path in it. Awaiting it gives `None` if there is nothing there.
#[derive(Debug)]
#[must_use = "a request does nothing until it is awaited"]
pub struct Get<T> {
    collection: Collection,
    id: String,
    path: Result<Path>,
    pub(super) projection: Result<Projection>,
    pub(super) options: Options,
    output: PhantomData<fn() -> T>,
}

impl<T> Get<T> {
    pub(super) fn new(collection: &Collection, id: &str, path: Result<Path>) -> Self {
        let (projection, options) = (Ok(Projection::default()), Options::default());
        Self { collection: collection.clone(), id: id.to_owned(), path, projection, options, output: PhantomData }
    }

    /// Keeps only these paths, taken from the value that is read, and what lies below them. At least one must be given.
    pub fn select(self, paths: impl IntoIterator<Item = impl IntoPattern>) -> Self {
        Self { projection: Projection::new(paths), ..self }
    }

    override_setters!(options);
}

impl<T: DeserializeOwned + 'static> IntoFuture for Get<T> {
    type Output = Result<Option<T>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            check_id(&self.id)?;
            let (path, projection) = (self.path?, self.projection?);
            let table = self.collection.table(&self.options).await?;
            table
                .read(&self.id, path.segments(), &self.options, |stored| json::decode(&stored.project(&projection)?))
                .await
        })
    }
}
