//! What every handler is given.

use ringwire::documents::{Collection, Layout};

use super::body::RequestBody;
use super::query::Query;
use super::reply::Reply;
use super::role::Role;
use crate::args::CollectionName;

/// A request whose token has been accepted.
pub(super) struct Call<'a> {
    pub(super) role: &'a Role,
    /// The layout of new collections.
    pub(super) layout: Layout,
    pub(super) query: Query<'a>,
    pub(super) body: &'a mut RequestBody,
}

impl Call<'_> {
    /// Handlers check their input first, so that a bad request creates nothing.
    pub(super) fn open_or_create(&self, name: &CollectionName) -> impl Future<Output = Reply<Collection>> {
        self.role.open_or_create(name, self.layout)
    }
}

/// The path of a collection's URL.
pub(super) fn collection_url(name: &CollectionName) -> String {
    format!("/v2/namespaces/{}/collections/{}", name.keyspace, name.name)
}
