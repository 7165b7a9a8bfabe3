//! Paths in the proof forest.
//!
//! Many proofs may share one long path. Skew-binary jump pointers cut any path into a logarithmic
//! number of stretches, each of which is proved once, so a proof stays near-linear in the forest.

use hashbrown::HashMap;

use super::closure::{Edge, Node};
use crate::support::rows::insert;
use crate::tuning::PROOF_MIN_JUMP;
use crate::{Result, memory};

#[derive(Clone, Copy, Debug)]
pub(super) enum Via {
    Congruence,
    Equation(u32),
    /// A stretch of edges, shorter than the path that it is part of.
    Jump,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Hop {
    pub from: Node,
    pub to: Node,
    pub via: Via,
}

#[derive(Clone, Copy)]
struct Place {
    depth: u32,
    jump: Node,
    jump_depth: u32,
}

pub(super) struct Paths<'a> {
    edges: &'a [Edge],
    /// Filled on demand, as most proofs touch little of the forest.
    places: HashMap<Node, Place>,
}

impl<'a> Paths<'a> {
    pub fn new(edges: &'a [Edge]) -> Self {
        Self { edges, places: HashMap::new() }
    }

    /// The hops between two nodes of one tree.
    pub fn between(&mut self, a: Node, b: Node) -> Result<Vec<Hop>> {
        let reversed = |hop: Hop| Hop { from: hop.to, to: hop.from, ..hop };
        if a == b {
            return Ok(Vec::new());
        } else if self.parent(a) == b {
            return Ok(vec![self.edge(a)]);
        } else if self.parent(b) == a {
            return Ok(vec![reversed(self.edge(b))]);
        }
        let depths = [self.place(a)?.depth, self.place(b)?.depth];
        let top = self.meeting_depth(a, b, depths[0].min(depths[1]));
        let length = (depths[0] - top) + (depths[1] - top);
        let mut hops = self.climb(a, top, length);
        hops.extend(self.climb(b, top, length).into_iter().rev().map(reversed));
        Ok(hops)
    }

    fn parent(&self, node: Node) -> Node {
        self.edges[node.index()].to
    }

    fn edge(&self, from: Node) -> Hop {
        let edge = self.edges[from.index()];
        Hop { from, to: edge.to, via: edge.equation().map_or(Via::Congruence, Via::Equation) }
    }

    fn place(&mut self, node: Node) -> Result<Place> {
        let (mut unplaced, mut above) = (Vec::new(), node);
        while !self.places.contains_key(&above) {
            if self.parent(above) == above {
                insert(&mut self.places, above, Place { depth: 0, jump: above, jump_depth: 0 })?;
            } else {
                memory::push(&mut unplaced, above)?;
                above = self.parent(above);
            }
        }
        for &below in unplaced.iter().rev() {
            let parent = self.places[&above];
            let far = self.places[&parent.jump];
            let doubles = parent.depth - far.depth == far.depth - far.jump_depth;
            let (jump, jump_depth) =
                if doubles { (far.jump, far.jump_depth) } else { (above, parent.depth) };
            insert(&mut self.places, below, Place { depth: parent.depth + 1, jump, jump_depth })?;
            above = below;
        }
        Ok(self.places[&node])
    }

    fn ancestor(&self, mut node: Node, depth: u32) -> Node {
        loop {
            let place = self.places[&node];
            if place.depth == depth {
                return node;
            }
            node = if place.jump_depth >= depth { place.jump } else { self.parent(node) };
        }
    }

    /// The depth of the lowest common ancestor.
    fn meeting_depth(&self, a: Node, b: Node, shallower: u32) -> u32 {
        let mut pair = [a, b].map(|node| self.ancestor(node, shallower));
        while pair[0] != pair[1] {
            assert!(self.parent(pair[0]) != pair[0], "only equal nodes have a path between them");
            let jumps = pair.map(|node| self.places[&node].jump);
            pair = if jumps[0] == jumps[1] { pair.map(|node| self.parent(node)) } else { jumps };
        }
        self.places[&pair[0]].depth
    }

    fn climb(&self, mut node: Node, top: u32, whole_length: u32) -> Vec<Hop> {
        let mut hops = Vec::new();
        loop {
            let Place { depth, jump, jump_depth } = self.places[&node];
            if depth == top {
                return hops;
            }
            let jumps =
                jump_depth >= top && (PROOF_MIN_JUMP..whole_length).contains(&(depth - jump_depth));
            let hop =
                if jumps { Hop { from: node, to: jump, via: Via::Jump } } else { self.edge(node) };
            hops.push(hop);
            node = hop.to;
        }
    }
}
