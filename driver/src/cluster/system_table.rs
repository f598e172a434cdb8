//! Reads of the system tables, whose columns differ between versions and whose cells may be null.

use ringwire_protocol::Reader;
use ringwire_protocol::request::{Parameters, Request};
use ringwire_protocol::response::Response;

use crate::connection::Reply;
use crate::types::{Columns, Decode};
use crate::{Consistency, Error, ErrorKind, Result};

/// At ONE, since some managed services refuse to serve these tables at any stronger level.
pub(super) fn query(text: &str) -> Request<'_> {
    Request::Query { text, parameters: Parameters { consistency: Consistency::One, ..Parameters::default() } }
}

pub(super) struct SystemRow<'a> {
    columns: Columns,
    cells: Vec<Option<&'a [u8]>>,
}

pub(super) fn rows(reply: &Reply) -> Result<Vec<SystemRow<'_>>> {
    let Response::Rows(page) = reply.response()? else {
        return Err(Error::new(ErrorKind::Protocol, "a read of a system table gave no rows"));
    };
    let page = page.rows(None)?;
    let columns = page.metadata.map(|metadata| metadata.columns).unwrap_or_default();
    let mut reader = Reader::new(page.bytes);
    let row = |_| {
        let cells = columns.iter().map(|_| reader.bytes()).collect::<Result<_, _>>()?;
        Ok(SystemRow { columns: columns.clone(), cells })
    };
    (0..page.count).map(row).collect()
}

impl<'a> SystemRow<'a> {
    /// The cell, unless it is missing, null or of another type.
    pub(super) fn get<T: Decode<'a>>(&self, column: &str) -> Option<T> {
        let position = self.columns.position(column)?;
        let cql_type = self.columns[position].cql_type();
        T::check_type(cql_type).ok()?;
        T::decode_cell(cql_type, Some(self.cells[position]?)).ok()
    }
}
