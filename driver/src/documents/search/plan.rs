//! Choosing the index queries that propose a filter's candidates.

use std::fmt;

use indexmap::IndexSet;

use crate::documents::filter::{Comparison, Condition, Expression, Scalar, Test};
use crate::documents::layout::{Format, Probe, Wanted};
use crate::documents::limits::MAX_PROBES;

/// How a search finds its candidates. Whichever it is, each candidate is checked against the whole filter.
///
/// It displays as `scan`, or as the likes of ``index on `status` ``.
#[derive(Clone, Debug)]
pub struct Plan(Option<Lookup>);

#[derive(Clone, Debug, Default)]
struct Lookup {
    probes: Vec<Probe>,
    paths: IndexSet<String>,
    /// A guess at the share of documents that the probes propose.
    share: f64,
}

impl Plan {
    /// Whether the search reads every document, as no index can answer it.
    pub fn is_scan(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn new(format: &dyn Format, expression: &Expression) -> Self {
        Self(lookup(format, expression, &[]))
    }

    pub(super) fn probes(&self) -> Option<&[Probe]> {
        self.0.as_ref().map(|lookup| lookup.probes.as_slice())
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            None => f.write_str("scan"),
            Some(lookup) if lookup.paths.is_empty() => f.write_str("nothing can match"),
            Some(lookup) => write!(f, "index on `{}`", Vec::from_iter(lookup.paths.iter().cloned()).join("`, `")),
        }
    }
}

/// `siblings` must hold together with `expression`.
fn lookup(format: &dyn Format, expression: &Expression, siblings: &[Expression]) -> Option<Lookup> {
    match expression {
        // A document's entries may lie on several rows, so an index cannot intersect them.
        Expression::All(parts) => parts
            .iter()
            .filter_map(|part| lookup(format, part, parts))
            .min_by(|one, other| one.share.total_cmp(&other.share)),
        Expression::Any(parts) => union(parts.iter().map(|part| lookup(format, part, &[]))),
        Expression::Condition(condition) => {
            let one = |wanted| {
                let probes = format.probes(&condition.pattern, wanted)?;
                Some(Lookup { probes, paths: [condition.pattern.to_string()].into(), share: likely_share(wanted) })
            };
            let found = match &condition.test {
                Test::In(values) => union(values.iter().map(|value| one(Wanted::Equal(value)))),
                Test::Compare(comparison, bound) => union([one(between(condition, *comparison, bound, siblings))]),
                Test::Exists(true) => union([one(Wanted::Anything)]),
                Test::Exists(false) | Test::NotIn(_) => None,
            }?;
            Some(Lookup { share: condition.selectivity.unwrap_or(found.share), ..found })
        }
    }
}

fn union(parts: impl IntoIterator<Item = Option<Lookup>>) -> Option<Lookup> {
    let mut all = Lookup::default();
    for part in parts {
        let Lookup { probes, paths, share } = part?;
        for probe in probes {
            if !all.probes.contains(&probe) {
                all.probes.push(probe);
            }
            if all.probes.len() > MAX_PROBES {
                return None;
            }
        }
        all.paths.extend(paths);
        all.share += share;
    }
    Some(all)
}

/// Takes the other bound from a sibling. Under a glob there is none, since two values could each meet one.
fn between<'a>(own: &Condition, comparison: Comparison, bound: &'a Scalar, siblings: &'a [Expression]) -> Wanted<'a> {
    /// Keeps the planning of a huge filter linear.
    const SIBLINGS_TRIED: usize = 64;
    let is_lower = |comparison| matches!(comparison, Comparison::Greater | Comparison::AtLeast);
    let opposite = siblings.iter().take(SIBLINGS_TRIED).find_map(|sibling| match sibling {
        Expression::Condition(Condition { pattern, test: Test::Compare(other, value), .. })
            if *pattern == own.pattern && is_lower(*other) != is_lower(comparison) =>
        {
            let (low, high) = if is_lower(comparison) { (bound, value) } else { (value, bound) };
            (pattern.to_path().is_some() && low.compare(high)?.is_le()).then_some(value)
        }
        _ => None,
    });
    if is_lower(comparison) { Wanted::Between(Some(bound), opposite) } else { Wanted::Between(opposite, Some(bound)) }
}

fn likely_share(wanted: Wanted<'_>) -> f64 {
    match wanted {
        Wanted::Equal(Scalar::String(_) | Scalar::Number(_)) => 0.001,
        Wanted::Between(Some(_), Some(_)) => 0.1,
        Wanted::Between(..) => 0.3,
        Wanted::Equal(_) => 0.5,
        Wanted::Anything => 0.9,
    }
}
