//! Drives each parser over arbitrary bytes, for the seeded tests and the fuzz targets. A panic is a finding.

use ringwire_protocol::envelope::Header;
use ringwire_protocol::response::Response;
use ringwire_protocol::types::{Row, RowIter};

/// Reads a response down to the values of its rows, and says whether all of it was well formed.
pub fn response(header: Header, body: &[u8]) -> bool {
    match Response::read(header, body) {
        Ok((Response::Rows(page), _)) => page.rows(None).is_ok_and(|rows| {
            let columns = rows.metadata.expect("no metadata was known").columns;
            RowIter::<Row>::new(&columns, rows.bytes, rows.count).is_ok_and(|rows| {
                // Showing a value walks all of it. The rows after a bad one are read too.
                rows.filter(|row| row.as_ref().map(|row| format!("{row:?}")).is_err()).count() == 0
            })
        }),
        other => other.is_ok(),
    }
}
