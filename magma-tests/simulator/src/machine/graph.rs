//! Work and the order that streams and events impose on it. Both pending and captured work take this form.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rand::Rng;
use rand::rngs::SmallRng;

use super::{Handle, Memory};
use crate::error::Result;

/// Grows in the order of the host's calls.
pub type NodeId = u64;

/// Something that a device does when its turn comes.
pub trait Task: Fn(&mut Memory, &mut SmallRng) -> Result + Send + Sync + 'static {}

impl<T: Fn(&mut Memory, &mut SmallRng) -> Result + Send + Sync + 'static> Task for T {}

#[derive(Clone)]
pub struct Node {
    pub device: usize,
    pub stream: Handle,
    pub after: Vec<NodeId>,
    pub task: Arc<dyn Task>,
}

/// A node that is not in the graph has run.
#[derive(Clone, Default)]
pub struct Graph(BTreeMap<NodeId, Node>);

impl Graph {
    pub fn add(&mut self, node: Node) -> NodeId {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        self.0.insert(id, node);
        id
    }

    /// Adds a copy of `other` that follows `after`, and returns what its successors must follow.
    pub fn add_copy(&mut self, other: &Graph, after: &[NodeId]) -> Vec<NodeId> {
        let mut copies = BTreeMap::new();
        for (id, node) in &other.0 {
            let after = node.after.iter().map(|earlier| copies[earlier]).chain(after.iter().copied()).collect();
            copies.insert(*id, self.add(Node { after, ..node.clone() }));
        }
        copies.into_values().chain(after.iter().copied()).collect()
    }

    pub fn contains(&self, id: NodeId) -> bool {
        self.0.contains_key(&id)
    }

    pub fn on_device(&self, device: usize) -> Vec<NodeId> {
        self.0.iter().filter(|(_, node)| node.device == device).map(|(id, _)| *id).collect()
    }

    pub fn all_lead_to(&self, targets: &[NodeId]) -> bool {
        self.leading_to(targets).len() == self.0.len()
    }

    fn leading_to(&self, targets: &[NodeId]) -> BTreeSet<NodeId> {
        let mut found = BTreeSet::new();
        let mut unvisited = targets.to_vec();
        while let Some(id) = unvisited.pop() {
            if let Some(node) = self.0.get(&id)
                && found.insert(id)
            {
                unvisited.extend(&node.after);
            }
        }
        found
    }

    /// Removes the targets and what leads to them, in a legal order that is far from that of the calls.
    ///
    /// Half of the time the newest ready node goes first. Otherwise the streams get random ranks, so that one of them
    /// runs as far ahead as its events allow.
    pub fn take_in_hostile_order(&mut self, targets: &[NodeId], random: &mut SmallRng) -> Vec<Node> {
        let needed = self.leading_to(targets);
        let newest_first: bool = random.random();
        let mut ranks = HashMap::<Handle, u32>::new();
        let mut blockers = HashMap::new();
        let mut followers = HashMap::<NodeId, Vec<_>>::new();
        let mut ready = BinaryHeap::new();
        for &id in &needed {
            let node = &self.0[&id];
            let rank = *ranks.entry(node.stream).or_insert_with(|| if newest_first { 0 } else { random.random() });
            for earlier in node.after.iter().filter(|earlier| needed.contains(earlier)) {
                followers.entry(*earlier).or_default().push((rank, id));
                *blockers.entry(id).or_insert(0) += 1;
            }
            if !blockers.contains_key(&id) {
                ready.push((rank, id));
            }
        }
        let mut order = Vec::with_capacity(needed.len());
        while let Some((_, id)) = ready.pop() {
            order.extend(self.0.remove(&id));
            for (rank, follower) in followers.remove(&id).unwrap_or_default() {
                if *blockers.entry(follower).and_modify(|count| *count -= 1).or_default() == 0 {
                    ready.push((rank, follower));
                }
            }
        }
        order
    }
}
