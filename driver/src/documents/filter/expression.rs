//! A checked filter, and what it means.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use crate::documents::json::{Decimal, Node};
use crate::documents::path::Segment;
use crate::documents::pattern::{Pattern, Step};

/// There is no "not": negation is pushed down into the tests.
#[derive(Clone, Debug)]
pub(in crate::documents) enum Expression {
    All(Vec<Expression>),
    Any(Vec<Expression>),
    Condition(Condition),
}

#[derive(Clone, Debug)]
pub(in crate::documents) struct Condition {
    pub(in crate::documents) pattern: Pattern,
    pub(in crate::documents) test: Test,
    /// The share of documents that the caller expects to match.
    pub(in crate::documents) selectivity: Option<f64>,
}

#[derive(Clone, Debug)]
pub(in crate::documents) enum Test {
    In(BTreeSet<Scalar>),
    NotIn(BTreeSet<Scalar>),
    Compare(Comparison, Scalar),
    Exists(bool),
}

#[derive(Clone, Copy, Debug)]
pub(in crate::documents) enum Comparison {
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// The derived order is only for sets. A filter's is [`compare`](Self::compare).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::documents) enum Scalar {
    Null,
    Bool(bool),
    Number(Decimal),
    String(String),
}

impl Expression {
    pub(in crate::documents) fn matches(&self, document: &Node<'_>) -> bool {
        self.matches_below(document, 0)
    }

    /// Evaluates against the value that the first `skipped` steps of every pattern lead to.
    pub(in crate::documents) fn matches_below(&self, node: &Node<'_>, skipped: usize) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.matches_below(node, skipped)),
            Self::Any(parts) => parts.iter().any(|part| part.matches_below(node, skipped)),
            Self::Condition(Condition { pattern, test, .. }) => {
                let mut is_missing = true;
                let has_match = any_value(node, &pattern.steps()[skipped..], &mut |value| {
                    is_missing = false;
                    test.accepts(value)
                });
                has_match || is_missing && matches!(test, Test::NotIn(_) | Test::Exists(false))
            }
        }
    }

    pub(in crate::documents) fn matches_everything(&self) -> bool {
        matches!(self, Self::All(parts) if parts.is_empty())
    }

    pub(in crate::documents) fn conditions(&self) -> Vec<&Condition> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::conditions).collect(),
            Self::Condition(condition) => vec![condition],
        }
    }

    pub(super) fn and(self, other: Self) -> Self {
        let parts = |expression| if let Self::All(parts) = expression { parts } else { vec![expression] };
        let mut joined = parts(self);
        joined.extend(parts(other));
        Self::All(joined)
    }

    pub(super) fn or(self, other: Self) -> Self {
        let parts = |expression| if let Self::Any(parts) = expression { parts } else { vec![expression] };
        let mut joined = parts(self);
        joined.extend(parts(other));
        Self::Any(joined)
    }

    pub(super) fn negate(self) -> Self {
        match self {
            Self::All(parts) => Self::Any(parts.into_iter().map(Self::negate).collect()),
            Self::Any(parts) => Self::All(parts.into_iter().map(Self::negate).collect()),
            Self::Condition(Condition { pattern, test, selectivity }) => {
                let selectivity = selectivity.map(|share| 1.0 - share);
                Self::Condition(Condition { pattern, test: test.opposite(), selectivity })
            }
        }
    }

    pub(super) fn depth(&self) -> usize {
        match self {
            Self::All(parts) | Self::Any(parts) => 1 + parts.iter().map(Self::depth).max().unwrap_or(0),
            Self::Condition(_) => 0,
        }
    }
}

impl Test {
    fn accepts(&self, value: &Node<'_>) -> bool {
        match self {
            Self::Exists(wanted) => *wanted,
            Self::In(listed) => Scalar::of(value).is_some_and(|value| listed.contains(&value)),
            Self::NotIn(listed) => Scalar::of(value).is_none_or(|value| !listed.contains(&value)),
            Self::Compare(comparison, bound) => {
                Scalar::of(value).and_then(|value| value.compare(bound)).is_some_and(|order| match comparison {
                    Comparison::Less => order.is_lt(),
                    Comparison::AtMost => order.is_le(),
                    Comparison::Greater => order.is_gt(),
                    Comparison::AtLeast => order.is_ge(),
                })
            }
        }
    }

    fn opposite(self) -> Self {
        match self {
            Self::In(listed) => Self::NotIn(listed),
            Self::NotIn(listed) => Self::In(listed),
            Self::Exists(wanted) => Self::Exists(!wanted),
            Self::Compare(Comparison::Less, bound) => Self::Compare(Comparison::AtLeast, bound),
            Self::Compare(Comparison::AtMost, bound) => Self::Compare(Comparison::Greater, bound),
            Self::Compare(Comparison::Greater, bound) => Self::Compare(Comparison::AtMost, bound),
            Self::Compare(Comparison::AtLeast, bound) => Self::Compare(Comparison::Less, bound),
        }
    }
}

impl Scalar {
    pub(in crate::documents) fn of(node: &Node<'_>) -> Option<Self> {
        match node {
            Node::Null => Some(Self::Null),
            Node::Bool(value) => Some(Self::Bool(*value)),
            Node::Number(text) => Some(Self::Number(Decimal::new(text))),
            Node::String(text) => Some(Self::String(text.to_string())),
            Node::Array(_) | Node::Object(_) => None,
        }
    }

    /// Only values of one type have an order.
    pub(in crate::documents) fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Bool(one), Self::Bool(other)) => Some(one.cmp(other)),
            (Self::Number(one), Self::Number(other)) => Some(one.cmp(other)),
            (Self::String(one), Self::String(other)) => Some(one.cmp(other)),
            _ => None,
        }
    }
}

/// Whether `accepts` holds for any value that `steps` lead to. A gap in an array is the null that a reader sees.
fn any_value(node: &Node<'_>, steps: &[Step], accepts: &mut impl FnMut(&Node<'_>) -> bool) -> bool {
    let Some((step, rest)) = steps.split_first() else { return accepts(node) };
    let mut descend = |child| any_value(child, rest, accepts);
    match (node, step) {
        (Node::Object(members), Step::Any) => members.values().any(descend),
        (Node::Array(elements), Step::Any | Step::AnyIndex) => {
            elements.values().chain(elements.has_gap().then_some(&Node::Null)).any(descend)
        }
        (_, Step::OneOf(choices)) => choices.iter().any(|choice| match (node, choice) {
            (Node::Object(members), Segment::Key(key)) => members.get(key.as_str()).is_some_and(&mut descend),
            (Node::Array(elements), Segment::Index(index)) if *index < elements.shown_length() => {
                descend(elements.get(*index).unwrap_or(&Node::Null))
            }
            _ => false,
        }),
        _ => false,
    }
}
