//! What became of many documents.

use std::ops::Deref;

use super::errors::quoted;
use crate::Result;

/// What became of one document among many.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome<T = ()> {
    /// The document's id.
    pub id: String,
    /// Its own result. One failure does not stop the others.
    pub result: Result<T>,
}

/// An [`Outcome`] for each document, in the order of the input. It can be used as a slice.
#[derive(Clone, Debug)]
#[must_use = "documents may have failed: look at each outcome, or call `into_result`"]
pub struct Outcomes<T = ()>(pub(super) Vec<Outcome<T>>);

impl<T> Outcomes<T> {
    /// Each id with its value if none failed, or else the error of the first that did.
    pub fn into_result(self) -> Result<Vec<(String, T)>> {
        let unpack = |Outcome { id, result }| match result {
            Ok(value) => Ok((id, value)),
            Err(error) => Err(error.context(format_args!("the document {} failed", quoted(&id)))),
        };
        self.into_iter().map(unpack).collect()
    }
}

impl<T> Deref for Outcomes<T> {
    type Target = [Outcome<T>];

    fn deref(&self) -> &[Outcome<T>] {
        &self.0
    }
}

impl<T> IntoIterator for Outcomes<T> {
    type Item = Outcome<T>;
    type IntoIter = std::vec::IntoIter<Outcome<T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a, T> IntoIterator for &'a Outcomes<T> {
    type Item = &'a Outcome<T>;
    type IntoIter = std::slice::Iter<'a, Outcome<T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}
