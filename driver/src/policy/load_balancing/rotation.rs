//! Taking nodes in turn, without a counter that threads fight over.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::cluster::Node;

const LANES: usize = 16;

/// Each thread keeps its place in a lane of its own. Threads that share one may repeat a turn, which does no harm.
pub(super) struct Rotation(Box<[Lane; LANES]>);

#[repr(align(128))]
struct Lane(AtomicUsize);

impl Rotation {
    /// The next node that is up and eligible. The others use up their turns, so no neighbour inherits their share.
    pub(super) fn next_up<'a>(&self, nodes: &'a [Node], eligible: impl Fn(&Node) -> bool) -> Option<&'a Node> {
        (0..nodes.len()).map(|_| &nodes[self.advance(nodes.len())]).find(|node| node.is_up() && eligible(node))
    }

    /// Every eligible node, starting from the one whose turn it is.
    pub(super) fn all(&self, nodes: &[Node], eligible: impl Fn(&Node) -> bool) -> Vec<Node> {
        let start = (0..nodes.len()).map(|_| self.advance(nodes.len())).find(|&index| eligible(&nodes[index]));
        let (before, after) = nodes.split_at(start.unwrap_or(0));
        after.iter().chain(before).filter(|node| eligible(node)).cloned().collect()
    }

    fn advance(&self, len: usize) -> usize {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static LANE: usize = THREADS.fetch_add(1, Relaxed) % LANES);

        let Lane(place) = &self.0[LANE.with(|lane| *lane)];
        let next = place.load(Relaxed);
        let turn = if next < len { next } else { next % len };
        place.store(turn + 1, Relaxed);
        turn
    }
}

impl Default for Rotation {
    /// Lanes start at random, so that programs started together do not all begin with one node.
    fn default() -> Self {
        Self(Box::new(std::array::from_fn(|_| Lane(AtomicUsize::new(fastrand::usize(..))))))
    }
}

impl fmt::Debug for Rotation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Rotation")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_go_round_and_survive_a_shrinking_cluster() {
        let rotation = Rotation::default();
        let start = rotation.advance(5);
        for step in 1..12 {
            assert_eq!(rotation.advance(5), (start + step) % 5);
        }
        assert_eq!(rotation.advance(1), 0);
        assert!(rotation.next_up(&[], |_| true).is_none());
        assert!(rotation.all(&[], |_| true).is_empty());
    }
}
