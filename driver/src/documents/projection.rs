//! Keeping only some paths of a value.

use super::errors::input;
use super::json::Node;
use super::pattern::{IntoPattern, Pattern, Step};
use crate::Result;

/// The paths to keep, each with all that lies below it. No paths means everything.
#[derive(Clone, Debug, Default)]
pub(super) struct Projection(Vec<Pattern>);

impl Projection {
    pub(super) fn new(fields: impl IntoIterator<Item = impl IntoPattern>) -> Result<Self> {
        let patterns: Vec<_> = fields.into_iter().map(IntoPattern::into_pattern).collect::<Result<_>>()?;
        // A list that an application has narrowed down to nothing must not show everything.
        if patterns.is_empty() {
            return Err(input("`select` needs at least one path"));
        }
        Ok(if patterns.iter().any(|pattern| pattern.steps().is_empty()) { Self::default() } else { Self(patterns) })
    }

    pub(super) fn keeps_everything(&self) -> bool {
        self.0.is_empty()
    }

    /// Elements keep their indexes. A container with none of the paths is left empty, and a scalar as it is.
    pub(super) fn apply(&self, node: &mut Node<'_>) {
        if !self.keeps_everything() {
            prune(node, &self.0.iter().map(Pattern::steps).collect::<Vec<_>>());
        }
    }
}

/// Tells whether anything of `node` is kept.
fn prune(node: &mut Node<'_>, patterns: &[&[Step]]) -> bool {
    if patterns.is_empty() || patterns.iter().any(|steps| steps.is_empty()) {
        return !patterns.is_empty();
    }
    let below = |matches: &dyn Fn(&Step) -> bool| -> Vec<&[Step]> {
        patterns.iter().filter(|steps| matches(&steps[0])).map(|steps| &steps[1..]).collect()
    };
    match node {
        Node::Object(members) => {
            members.retain(|key, member| prune(member, &below(&|step| step.matches_key(key))));
            !members.is_empty()
        }
        Node::Array(elements) => {
            elements.retain(|index, element| prune(element, &below(&|step| step.matches_index(index))));
            !elements.is_empty()
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_named_prefixes() {
        let text = r#"{"a":{"x":1,"y":{"z":2}},"b":[{"x":3,"y":4},5,{"x":6}],"c":7}"#;
        for (fields, kept) in [
            (&["c", ""][..], text),
            (&["c", "a.y"], r#"{"a":{"y":{"z":2}},"c":7}"#),
            (&["b[*].x"], r#"{"b":[{"x":3},null,{"x":6}]}"#),
            (&["*.x", "b.[1]"], r#"{"a":{"x":1},"b":[null,5]}"#),
            (&["a,c", "a.x"], r#"{"a":{"x":1,"y":{"z":2}},"c":7}"#),
            (&["c.d", "nothing"], "{}"),
        ] {
            let mut node = Node::parse(text, &[]).unwrap();
            Projection::new(fields).unwrap().apply(&mut node);
            assert_eq!(node.to_text().unwrap(), kept, "{fields:?}");
        }
        assert!(Projection::new([""; 0]).unwrap_err().message().contains("at least one path"));
    }
}
