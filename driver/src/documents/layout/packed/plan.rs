//! From edits to the statements of a batch.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::row::{self, Operation, Row};
use super::{Packed, terms};
use crate::documents::filter::Scalar;
use crate::documents::json::{Container, Node};
use crate::documents::layout::{Stamp, Steps};
use crate::documents::limits::{MAX_TERMS, check_statement_count};
use crate::documents::path::{Path, Segment};
use crate::documents::update::Edit;
use crate::{Result, Value};

struct NewRow<'a> {
    path: &'a [Segment],
    operation: Operation,
    value: Option<&'a Node<'a>>,
}

impl Packed {
    pub(super) fn plan<'a>(&'a self, id: &str, edits: &[Edit<'_>], stamp: Stamp, steps: &mut Steps<'a>) -> Result<()> {
        for Edit { path, value } in edits {
            if path.is_empty() && value.is_none() {
                return steps.push(path, self.delete.with(vec![stamp.time.into(), id.into()]));
            }
            let mut values = vec![(stamp.time - 1).into(), id.into()];
            if path.is_empty() {
                steps.push(path, self.delete.with(values))?;
            } else {
                let (start, end) = row::subtree(path);
                values.extend([Value::Blob(start), Value::Blob(end)]);
                steps.push(path, self.delete_subtree.with(values))?;
            }
        }
        let rows = new_rows(edits)?;
        let mut terms = self.terms(&rows).into_iter();
        for (place, row) in (0..=u16::MAX).zip(&rows) {
            let mut values = Vec::from_iter(stamp.ttl.map(Value::Int));
            values.push(Value::Blob(row::encode_body(stamp, place, row.operation, row.value)?));
            values.extend(terms.next().map(|terms| Value::Set(terms.into_iter().map(Value::BigInt).collect())));
            values.extend(self.header.search.ranges.iter().map(|range| row.range_entry(range)));
            values.extend([id.into(), Value::Blob(row::encode_path(row.path, row.operation))]);
            steps.push(row.path, if stamp.ttl.is_some() { &self.write_expiring } else { &self.write }.with(values))?;
        }
        Ok(())
    }

    /// The terms of each row, or nothing if search is off.
    fn terms(&self, rows: &[NewRow<'_>]) -> Vec<BTreeSet<i64>> {
        let (prefixes, mut room) = (&self.header.search.prefixes, MAX_TERMS);
        if prefixes.is_empty() {
            return Vec::new();
        }
        let of_row = |row: &NewRow<'_>| match row.operation {
            Operation::Remove => Some(BTreeSet::new()),
            _ => terms::of_row(prefixes, row.path, row.value, room).inspect(|terms| room -= terms.len()),
        };
        rows.iter().map(of_row).collect::<Option<_>>().unwrap_or_else(|| vec![[terms::UNINDEXED].into(); rows.len()])
    }
}

impl NewRow<'_> {
    fn range_entry(&self, range: &Path) -> Value {
        let entry = || terms::range_entry(&Scalar::of(self.value?.at(range.segments().strip_prefix(self.path)?)?)?);
        entry().map_or(Value::Unset, Value::Varint)
    }
}

/// Marks keep what a set did to its ancestors after a later write has deleted the set's own row.
fn new_rows<'a>(edits: &'a [Edit<'a>]) -> Result<Vec<NewRow<'a>>> {
    let (mut rows, mut marked) = (Vec::new(), HashSet::new());
    for Edit { path, value } in edits {
        for depth in (0..path.len()).filter(|&depth| value.is_some() && marked.insert(&path[..depth])) {
            rows.push(NewRow {
                path: &path[..depth],
                operation: Operation::Mark(Container::holding(&path[depth])),
                value: None,
            });
        }
        let operation = if value.is_some() { Operation::Set } else { Operation::Remove };
        rows.push(NewRow { path, operation, value: value.as_ref() });
        check_statement_count(rows.len(), path)?;
    }
    Ok(rows)
}

/// The containers that `edits` go through, by their paths.
pub(super) fn ancestors<'a>(edits: &'a [Edit<'_>]) -> HashMap<&'a [Segment], Container> {
    let of_edit = |Edit { path, .. }: &'a Edit<'_>| {
        path.iter().enumerate().map(|(depth, segment)| (&path[..depth], Container::holding(segment)))
    };
    edits.iter().flat_map(of_edit).collect()
}

/// Whether some of `row` would come back to light if a write with these ancestors expired before it.
pub(super) fn hides(ancestors: &HashMap<&[Segment], Container>, row: &Row<'_>) -> bool {
    ancestors.get(row.path.as_slice()).is_some_and(|needed| match row.operation {
        Operation::Set => true,
        Operation::Remove => false,
        Operation::Mark(container) => container != *needed,
    })
}
