use std::any::type_name;
use std::fmt;
use std::iter::FusedIterator;

use super::error::counted;
use super::{Column, Columns, Decode, Value, ValueError};
use crate::Reader;

/// A Rust value that can be read from a whole row, and may borrow from it for `'a`.
///
/// Tuples take the columns by position, and structs that derive `FromRow` by name. [`Row`] takes any row.
/// The easiest way to implement it by hand is in terms of a tuple:
///
/// ```
/// # use ringwire_protocol::types::{Cells, Columns, FromRow, ValueError};
/// struct Area(f64);
///
/// impl<'a> FromRow<'a> for Area {
///     type Plan = ();
///
///     fn check(columns: &Columns) -> Result<(), ValueError> {
///         <(f64, f64)>::check(columns)
///     }
///
///     fn decode(plan: &(), cells: &mut Cells<'a>) -> Result<Self, ValueError> {
///         <(f64, f64)>::decode(plan, cells).map(|(width, height)| Area(width * height))
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read from a row",
    note = "read one column as `(T,)`, or derive `FromRow` for a struct"
)]
pub trait FromRow<'a>: Sized {
    /// What [`check`](Self::check) works out once for all rows, such as which column feeds which field.
    type Plan: Clone + Send + Sync;

    /// Whether rows with these columns can be read as this type.
    fn check(columns: &Columns) -> Result<Self::Plan, ValueError>;

    /// Reads one row. It must take one cell for every column.
    fn decode(plan: &Self::Plan, cells: &mut Cells<'a>) -> Result<Self, ValueError>;
}

/// The cells of a page, row after row, as [`FromRow::decode`] takes them.
#[derive(Clone, Debug)]
pub struct Cells<'a> {
    columns: &'a Columns,
    reader: Reader<'a>,
}

impl<'a> Cells<'a> {
    /// The columns of each row.
    #[inline]
    pub fn columns(&self) -> &'a Columns {
        self.columns
    }

    /// Decodes the next cell, which belongs to `column`.
    #[inline(always)]
    pub fn read<T: Decode<'a>>(&mut self, column: &Column) -> Result<T, ValueError> {
        decode_column(column, self.read_bytes()?)
    }

    /// The bytes of the next cell, or `None` if it is null.
    #[inline(always)]
    pub fn read_bytes(&mut self) -> Result<Option<&'a [u8]>, ValueError> {
        Ok(self.reader.bytes()?)
    }
}

/// Decodes the rows of one page. A row that fails gives an error, and the rows after it still follow.
///
/// ```
/// # use ringwire_protocol::types::{Columns, CqlType, RowIter, Values};
/// let columns = Columns::new([("id", CqlType::Int), ("name", CqlType::Text)]);
/// let mut page = Vec::new();
/// (1, "one").encode(&columns, &mut page)?;
/// let mut rows = RowIter::<(i32, &str)>::new(&columns, &page, 1)?;
/// assert_eq!(rows.next(), Some(Ok((1, "one"))));
/// # Ok::<(), ringwire_protocol::types::ValueError>(())
/// ```
#[doc(hidden)]
pub struct RowIter<'a, T: FromRow<'a>> {
    cells: Cells<'a>,
    left: usize,
    plan: T::Plan,
}

impl<'a, T: FromRow<'a>> RowIter<'a, T> {
    /// Checks that `T` suits the columns, and that `bytes` could hold `count` rows.
    #[inline]
    pub fn new(columns: &'a Columns, bytes: &'a [u8], count: usize) -> Result<Self, ValueError> {
        let plan = T::check(columns)?;
        if count.saturating_mul(4 * columns.len().max(1)) > bytes.len() {
            return Err(impossible_count(count, bytes.len()));
        }
        Ok(Self { cells: Cells { columns, reader: Reader::new(bytes) }, left: count, plan })
    }

    /// The bytes of the rows not yet read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.cells.reader.rest()
    }
}

impl<'a, T: FromRow<'a>> Iterator for RowIter<'a, T> {
    type Item = Result<T, ValueError>;

    // Inlined whole into the caller's loop, a row and the place in the page stay in registers.
    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        let row_start = self.rest();
        let row = T::decode(&self.plan, &mut self.cells);
        if row.is_err() {
            let next_row = skip_row(row_start, self.cells.columns.len());
            self.cells.reader = Reader::new(next_row.unwrap_or_default());
            if next_row.is_none() {
                self.left = 0;
            }
        }
        Some(row)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left.min(1), Some(self.left))
    }
}

impl<'a, T: FromRow<'a>> FusedIterator for RowIter<'a, T> {}

impl<'a, T: FromRow<'a>> fmt::Debug for RowIter<'a, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RowIter").field("columns", self.cells.columns).field("left", &self.left).finish()
    }
}

/// An owned row of any columns, for programs that learn the schema as they run.
#[derive(Clone, PartialEq)]
pub struct Row {
    columns: Columns,
    values: Vec<Value>,
}

impl Row {
    /// The value of the first column with this name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.get(self.columns.position(name)?)
    }

    /// The names and types of the values.
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// One value for each column.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    /// Takes the values out of the row.
    pub fn into_values(self) -> Vec<Value> {
        self.values
    }
}

impl<'a> FromRow<'a> for Row {
    type Plan = ();

    fn check(_: &Columns) -> Result<(), ValueError> {
        Ok(())
    }

    fn decode((): &(), cells: &mut Cells<'a>) -> Result<Self, ValueError> {
        let columns = cells.columns();
        let mut values = Vec::with_capacity(columns.len());
        for column in columns {
            values.push(cells.read(column)?);
        }
        Ok(Self { columns: columns.clone(), values })
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.columns.iter().map(Column::name).zip(&self.values)).finish()
    }
}

#[inline]
pub(super) fn check_column<'a, T: Decode<'a>>(column: &Column) -> Result<(), ValueError> {
    T::check_type(column.cql_type()).map_err(|error| error.reading(column, type_name::<T>()))
}

#[inline(always)]
pub(super) fn decode_column<'a, T: Decode<'a>>(column: &Column, cell: Option<&'a [u8]>) -> Result<T, ValueError> {
    T::decode_cell(column.cql_type(), cell).map_err(|error| error.reading(column, type_name::<T>()))
}

/// What follows the first row of `bytes`, unless that is cut short.
#[cold]
fn skip_row(bytes: &[u8], width: usize) -> Option<&[u8]> {
    let mut reader = Reader::new(bytes);
    (0..width).all(|_| reader.bytes().is_ok()).then(|| reader.rest())
}

#[cold]
fn impossible_count(rows: usize, bytes: usize) -> ValueError {
    ValueError::new(format!("a page of {} cannot hold {}", counted(bytes, "byte"), counted(rows, "row")))
}
