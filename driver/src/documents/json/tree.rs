//! A document in memory, and the changes that both layouts fold into one.

use std::borrow::Cow;
use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::documents::path::Segment;

/// A JSON value that borrows from its text where it can.
#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::documents) enum Node<'a> {
    #[default]
    Null,
    Bool(bool),
    /// As it was spelled.
    Number(Cow<'a, str>),
    String(Cow<'a, str>),
    /// Sparse: a gap shows as null, and a gap at the end does not show.
    Array(BTreeMap<u32, Node<'a>>),
    Object(IndexMap<Cow<'a, str>, Node<'a>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::documents) enum Container {
    Object,
    Array,
}

impl Container {
    /// The kind of container that has such a child.
    pub(in crate::documents) fn holding(segment: &Segment) -> Self {
        if segment.is_index() { Self::Array } else { Self::Object }
    }

    pub(in crate::documents) fn empty<'a>(self) -> Node<'a> {
        match self {
            Self::Object => Node::Object(IndexMap::new()),
            Self::Array => Node::Array(BTreeMap::new()),
        }
    }
}

impl<'a> Node<'a> {
    pub(in crate::documents) fn container(&self) -> Option<Container> {
        match self {
            Self::Object(_) => Some(Container::Object),
            Self::Array(_) => Some(Container::Array),
            _ => None,
        }
    }

    /// The kind of value, for messages.
    pub(in crate::documents) fn describe(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
        }
    }

    pub(in crate::documents) fn at(&self, path: &[Segment]) -> Option<&Self> {
        path.iter().try_fold(self, |node, segment| match (node, segment) {
            (Self::Object(members), Segment::Key(key)) => members.get(key.as_str()),
            (Self::Array(elements), Segment::Index(index)) => elements.get(index),
            _ => None,
        })
    }

    pub(in crate::documents) fn at_mut(&mut self, path: &[Segment]) -> Option<&mut Self> {
        path.iter().try_fold(self, |node, segment| match (node, segment) {
            (Self::Object(members), Segment::Key(key)) => members.get_mut(key.as_str()),
            (Self::Array(elements), Segment::Index(index)) => elements.get_mut(index),
            _ => None,
        })
    }

    /// The value at `path`, made null if it was absent. An ancestor of the wrong kind is replaced.
    pub(in crate::documents) fn reach(&mut self, path: &[Segment]) -> &mut Self {
        path.iter().fold(self, |node, segment| {
            node.become_a(Container::holding(segment));
            match (node, segment) {
                (Self::Object(members), Segment::Key(key)) => members.entry(key.clone().into()).or_default(),
                (Self::Array(elements), Segment::Index(index)) => elements.entry(*index).or_default(),
                _ => unreachable!("the node has just been given the segment's kind"),
            }
        })
    }

    /// Turns into an empty container, unless it is of that kind already.
    pub(in crate::documents) fn become_a(&mut self, container: Container) {
        if self.container() != Some(container) {
            *self = container.empty();
        }
    }

    /// Removes what lies at a path below the root. Later elements of an array keep their indexes.
    pub(in crate::documents) fn remove(&mut self, path: &[Segment]) {
        let Some((last, parent)) = path.split_last() else { return };
        match (self.at_mut(parent), last) {
            (Some(Self::Object(members)), Segment::Key(key)) => drop(members.shift_remove(key.as_str())),
            (Some(Self::Array(elements)), Segment::Index(index)) => drop(elements.remove(index)),
            _ => {}
        }
    }

    /// The length that an array shows, gaps included.
    pub(in crate::documents) fn shown_length(elements: &BTreeMap<u32, Self>) -> u32 {
        elements.last_key_value().map_or(0, |(index, _)| index + 1)
    }
}
