//! A congruence closure that records why it made each merge, in a proof forest.
//!
//! Every merge adds one edge between two nodes, so each class is a tree. An edge depends only on
//! paths of earlier edges, and a path never changes once it exists: proofs can't be circular.
//! The design follows Nieuwenhuis and Oliveras, "Proof-producing congruence closure" (2005).

use std::collections::VecDeque;

use bytemuck::{Pod, Zeroable};
use hashbrown::HashTable;

use crate::error::poll;
use crate::support::hash::Hasher;
use crate::support::rows::{Rows, next_index, widened};
use crate::tuning::PROOF_POLL_INTERVAL;
use crate::{Error, Result, Stop, memory};

const NONE: u32 = u32::MAX;

/// The operator of a leaf that stands for a class with no finite term. It is congruent to nothing.
pub(super) const OPAQUE: u32 = u32::MAX;

/// An operator over earlier nodes, and so one ground term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Node(pub u32);

impl Node {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An edge of the proof forest, kept at its end that is further from the root.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    /// The node itself, at a root.
    pub to: Node,
    label: u32,
}

impl Edge {
    /// The index of the equation that joined the two ends, or None if congruence did.
    pub fn equation(self) -> Option<u32> {
        (self.label != NONE).then_some(self.label)
    }
}

/// What a node knows of its class, if it is the leader.
#[derive(Clone, Copy)]
struct Class {
    /// Nodes and uses together. The lighter class moves, which bounds both kinds of work.
    weight: u32,
    first_use: u32,
}

/// A child slot, in the list of those that name one class.
#[derive(Clone, Copy)]
struct Use {
    owner: Node,
    next: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Listed,
    /// Out of the table while its children's classes change.
    Stale,
    /// Another node with its signature is in the table.
    Duplicate,
}

#[derive(Clone, Copy)]
struct Signature {
    /// A sum over the children, so that one can change without a look at the others.
    hash: u32,
    is_commutative: bool,
    standing: Standing,
}

pub(super) struct Closure {
    pub nodes: Rows<Node>,
    pub edges: Vec<Edge>,
    parents: Vec<Node>,
    /// For a former leader, the leader that took over and the number of merges until then.
    history: Vec<(Node, u32)>,
    classes: Vec<Class>,
    uses: Vec<Use>,
    signatures: Vec<Signature>,
    table: HashTable<(u32, Node)>,
    congruent: VecDeque<[Node; 2]>,
    stale: Vec<Node>,
    merges: u32,
    hasher: Hasher,
}

impl Closure {
    pub fn new(hasher: Hasher) -> Self {
        Self {
            nodes: Rows::default(),
            edges: Vec::new(),
            parents: Vec::new(),
            history: Vec::new(),
            classes: Vec::new(),
            uses: Vec::new(),
            signatures: Vec::new(),
            table: HashTable::new(),
            congruent: VecDeque::new(),
            stale: Vec::new(),
            merges: 0,
            hasher,
        }
    }

    pub fn try_clone(&self) -> Result<Self> {
        let mut table = HashTable::new();
        let rehash = |entry: &(u32, Node)| widened(entry.0);
        table.try_reserve(self.table.capacity(), rehash).map_err(|_| Error::OutOfMemory)?;
        table.clone_from(&self.table);
        Ok(Self {
            nodes: self.nodes.try_clone()?,
            edges: memory::copied(&self.edges)?,
            parents: memory::copied(&self.parents)?,
            history: memory::copied(&self.history)?,
            classes: memory::copied(&self.classes)?,
            uses: memory::copied(&self.uses)?,
            signatures: memory::copied(&self.signatures)?,
            table,
            congruent: self.congruent.clone(),
            stale: Vec::new(),
            ..*self
        })
    }

    pub fn is_commutative(&self, node: Node) -> bool {
        self.signatures[node.index()].is_commutative
    }

    pub fn merges(&self) -> u32 {
        self.merges
    }

    pub fn leader(&self, mut node: Node) -> Node {
        while self.parents[node.index()] != node {
            node = self.parents[node.index()];
        }
        node
    }

    /// The leader as it was after this many merges.
    pub fn leader_at(&self, mut node: Node, merges: u32) -> Node {
        while self.history[node.index()].1 <= merges {
            node = self.history[node.index()].0;
        }
        node
    }

    pub fn are_equal(&self, a: Node, b: Node) -> bool {
        self.leader(a) == self.leader(b)
    }

    /// A node that is congruent to this row. It is added if there is none.
    pub fn congruent_node(&mut self, op: u32, commutes: bool, children: &[Node]) -> Result<Node> {
        let (signature, found) = self.look_up(op, commutes, children);
        found.map_or_else(|| self.push(op, children, signature, None), Ok)
    }

    /// A node with exactly this operator and these children.
    pub fn exact_node(&mut self, op: u32, commutes: bool, children: &[Node]) -> Result<Node> {
        match self.look_up(op, commutes, children) {
            (_, Some(node)) if self.nodes.children(node.0) == children => Ok(node),
            (signature, found) => self.push(op, children, signature, found),
        }
    }

    pub fn new_node(&mut self, op: u32, commutes: bool, children: &[Node]) -> Result<Node> {
        let (signature, found) = self.look_up(op, commutes, children);
        self.push(op, children, signature, found)
    }

    pub fn opaque_node(&mut self) -> Result<Node> {
        let hash = self.hasher.mix(self.nodes.len() as u64, 0) as u32;
        let signature = Signature { hash, is_commutative: false, standing: Standing::Listed };
        self.push(OPAQUE, &[], signature, None)
    }

    fn look_up(&mut self, op: u32, commutes: bool, children: &[Node]) -> (Signature, Option<Node>) {
        let mut hash = self.hasher.mix(op.into(), u64::MAX) as u32;
        for (position, &child) in children.iter().enumerate() {
            let leader = self.compress(child);
            hash = hash.wrapping_add(self.hasher.term(commutes, position as u32, leader.0) as u32);
        }
        let signature = Signature { hash, is_commutative: commutes, standing: Standing::Listed };
        (signature, self.listed(op, children, signature))
    }

    fn listed(&self, op: u32, children: &[Node], signature: Signature) -> Option<Node> {
        let same = |&(hash, node): &(u32, Node)| {
            hash == signature.hash
                && self.nodes.op(node.0) == op
                && self.same_classes(
                    children,
                    self.nodes.children(node.0),
                    signature.is_commutative,
                )
        };
        self.table.find(widened(signature.hash), same).map(|entry| entry.1)
    }

    fn same_classes(&self, ours: &[Node], theirs: &[Node], in_any_order: bool) -> bool {
        let sorted = |children: &[Node]| {
            let mut leaders: Vec<Node> = children.iter().map(|&child| self.leader(child)).collect();
            leaders.sort_unstable();
            leaders
        };
        let in_order = || ours.iter().zip(theirs).all(|(&a, &b)| a == b || self.are_equal(a, b));
        ours.len() == theirs.len() && (in_order() || in_any_order && sorted(ours) == sorted(theirs))
    }

    fn push(
        &mut self,
        op: u32,
        children: &[Node],
        signature: Signature,
        twin: Option<Node>,
    ) -> Result<Node> {
        next_index(self.nodes.len() + self.uses.len() + children.len())?; // Weights must fit.
        let node = Node(self.nodes.push(op, children)?);
        memory::push(&mut self.edges, Edge { to: node, label: NONE })?;
        memory::push(&mut self.parents, node)?;
        memory::push(&mut self.history, (node, NONE))?;
        memory::push(&mut self.classes, Class { weight: 1, first_use: NONE })?;
        memory::push(&mut self.signatures, signature)?;
        memory::reserve(&mut self.uses, children.len())?;
        for &child in children {
            let mut next = NONE;
            if twin.is_none() {
                let leader = self.leader(child);
                let class = &mut self.classes[leader.index()];
                next = std::mem::replace(&mut class.first_use, self.uses.len() as u32);
                class.weight += 1;
            }
            self.uses.push(Use { owner: node, next });
        }
        self.list(node, twin)?;
        Ok(node)
    }

    fn list(&mut self, node: Node, twin: Option<Node>) -> Result<()> {
        let signature = &mut self.signatures[node.index()];
        if let Some(twin) = twin {
            signature.standing = Standing::Duplicate;
            self.congruent.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
            self.congruent.push_back([node, twin]);
        } else {
            signature.standing = Standing::Listed;
            let rehash = |entry: &(u32, Node)| widened(entry.0);
            self.table.try_reserve(1, rehash).map_err(|_| Error::OutOfMemory)?;
            self.table.insert_unique(widened(signature.hash), (signature.hash, node), rehash);
        }
        Ok(())
    }

    fn compress(&mut self, node: Node) -> Node {
        let leader = self.leader(node);
        self.parents[node.index()] = leader;
        leader
    }

    /// Makes the merges that follow by congruence.
    pub fn propagate(&mut self, stop: Stop) -> Result<()> {
        while let Some([a, b]) = self.congruent.pop_front() {
            if self.merge(a, b, NONE)? && self.merges.is_multiple_of(PROOF_POLL_INTERVAL) {
                poll(stop)?;
            }
        }
        Ok(())
    }

    /// Joins two classes by the equation with this index, and says whether they were two.
    pub fn merge(&mut self, a: Node, b: Node, label: u32) -> Result<bool> {
        let mut ends = [(a, self.compress(a)), (b, self.compress(b))];
        if ends[0].1 == ends[1].1 {
            return Ok(false);
        }
        if self.classes[ends[0].1.index()].weight > self.classes[ends[1].1.index()].weight {
            ends.reverse();
        }
        let [(from, moved), (to, kept)] = ends;
        self.hang(from, Edge { to, label });
        self.merges += 1;
        self.parents[moved.index()] = kept;
        self.history[moved.index()] = (kept, self.merges);
        self.classes[kept.index()].weight += self.classes[moved.index()].weight;
        self.move_uses(moved, kept)?;
        while let Some(node) = self.stale.pop() {
            let (op, children) = (self.nodes.op(node.0), self.nodes.children(node.0));
            self.list(node, self.listed(op, children, self.signatures[node.index()]))?;
        }
        Ok(true)
    }

    /// Makes `node` the root of its tree, and then gives it this edge.
    fn hang(&mut self, mut node: Node, mut edge: Edge) {
        loop {
            let old = std::mem::replace(&mut self.edges[node.index()], edge);
            if old.to == node {
                return;
            }
            (node, edge) = (old.to, Edge { to: node, label: old.label });
        }
    }

    fn move_uses(&mut self, moved: Node, kept: Node) -> Result<()> {
        let mut following = self.classes[moved.index()].first_use;
        while following != NONE {
            let slot = following;
            let Use { owner, next } = self.uses[slot as usize];
            following = next;
            let signature = &mut self.signatures[owner.index()];
            if signature.standing == Standing::Duplicate {
                continue;
            } else if signature.standing == Standing::Listed {
                let entry = self.table.find_entry(widened(signature.hash), |e| e.1 == owner);
                _ = entry.map(|listed| listed.remove());
                signature.standing = Standing::Stale;
                memory::push(&mut self.stale, owner)?;
            }
            let position = slot - self.nodes.slots(owner.0).start as u32;
            let term = |class: Node| self.hasher.term(signature.is_commutative, position, class.0);
            let change = term(kept).wrapping_sub(term(moved)) as u32;
            signature.hash = signature.hash.wrapping_add(change);
            let first_use = &mut self.classes[kept.index()].first_use;
            self.uses[slot as usize].next = std::mem::replace(first_use, slot);
        }
        Ok(())
    }
}
