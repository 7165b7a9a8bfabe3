//! The terms that a proof speaks of.
//!
//! A rule's instance need not be a node of the closure. It is congruent to one, its anchor, and
//! so is each of its subterms.

use bytemuck::{Pod, Zeroable};

use super::closure::{Closure, Node, OPAQUE};
use super::explanation::TermId;
use crate::support::rows::{UniqueRows, next_index};
use crate::{Result, memory};

/// A term, with a node that is congruent to it. The first are the closure's nodes themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Anchored(u32);

impl From<Node> for Anchored {
    fn from(node: Node) -> Self {
        Self(node.0)
    }
}

pub(super) struct Terms<'a> {
    closure: &'a Closure,
    /// The anchored terms that are no nodes, with the anchor in the place of the operator.
    instances: UniqueRows<Anchored>,
    pub plain: UniqueRows<TermId>,
    /// For each anchored term, one more than its plain term's id, or zero until that is needed.
    plain_ids: Vec<u32>,
    instance_ids: Vec<u32>,
    /// The nodes that have a plain term.
    pub visited: Vec<(Node, TermId)>,
}

impl<'a> Terms<'a> {
    pub fn new(closure: &'a Closure) -> Result<Self> {
        Ok(Self {
            closure,
            instances: UniqueRows::default(),
            plain: UniqueRows::default(),
            plain_ids: memory::zeroed(closure.nodes.len())?,
            instance_ids: Vec::new(),
            visited: Vec::new(),
        })
    }

    fn instance(&self, term: Anchored) -> Option<u32> {
        term.0.checked_sub(self.closure.nodes.len() as u32)
    }

    pub fn anchor(&self, term: Anchored) -> Node {
        Node(self.instance(term).map_or(term.0, |index| self.instances.rows.op(index)))
    }

    pub fn op(&self, term: Anchored) -> u32 {
        self.closure.nodes.op(self.anchor(term).0)
    }

    pub fn children(&self, term: Anchored) -> &[Anchored] {
        match self.instance(term) {
            Some(index) => self.instances.rows.children(index),
            None => bytemuck::cast_slice(self.closure.nodes.children(term.0)),
        }
    }

    /// The anchor's operator over these children, which must equal the anchor's own.
    pub fn anchored(&mut self, anchor: Node, children: &[Anchored]) -> Result<Anchored> {
        if self.children(anchor.into()) == children {
            return Ok(anchor.into());
        }
        let index = self.instances.intern(anchor.0, children)? as usize;
        if index == self.instance_ids.len() {
            memory::push(&mut self.instance_ids, 0)?;
        }
        Ok(Anchored(next_index(self.closure.nodes.len() + index)?))
    }

    fn known(&self, term: Anchored) -> Option<TermId> {
        let stored = match self.instance(term) {
            Some(index) => self.instance_ids[index as usize],
            None => self.plain_ids[term.0 as usize],
        };
        stored.checked_sub(1).map(TermId)
    }

    /// The term without its anchors, so that equal terms get one id.
    pub fn plain(&mut self, whole: Anchored) -> Result<TermId> {
        let (mut pending, mut ids) = (Vec::new(), Vec::new());
        loop {
            let term = pending.last().copied().unwrap_or(whole);
            match self.known(term) {
                Some(id) if pending.pop().is_none() => return Ok(id),
                Some(_) => continue,
                None => ids.clear(),
            }
            let waiting = pending.len();
            for &child in self.children(term) {
                match self.known(child) {
                    Some(id) => memory::push(&mut ids, id)?,
                    None => memory::push(&mut pending, child)?,
                }
            }
            if pending.len() == waiting {
                self.make_plain(term, &ids)?;
            }
        }
    }

    fn make_plain(&mut self, term: Anchored, children: &[TermId]) -> Result<()> {
        let id = match self.op(term) {
            OPAQUE => self.plain.rows.push(OPAQUE, &[])?,
            op => self.plain.intern(op, children)?,
        };
        match self.instance(term) {
            Some(index) => self.instance_ids[index as usize] = id + 1,
            None => {
                self.plain_ids[term.0 as usize] = id + 1;
                memory::push(&mut self.visited, (Node(term.0), TermId(id)))?;
            }
        }
        Ok(())
    }

    /// `ours`, reordered so that each equals the one of `theirs` in its place, if that can be.
    ///
    /// Where several are equal now, they are paired as they first could be. A later equality
    /// may itself depend on the congruence that is being proved.
    pub fn aligned(&self, ours: &[Anchored], theirs: &[Anchored]) -> Option<Vec<Anchored>> {
        let sorted = |terms: &[Anchored], merges| {
            let class = |term| self.closure.leader_at(self.anchor(term), merges);
            let mut keys: Vec<_> = (0..).zip(terms).map(|(at, &t)| (class(t), t, at)).collect();
            keys.sort_unstable();
            keys
        };
        let agree = |merges| {
            let classes = |terms| sorted(terms, merges).into_iter().map(|key| key.0);
            classes(ours).eq(classes(theirs))
        };
        let (mut early, mut late) = (0, self.closure.merges());
        if !agree(late) {
            return None;
        }
        let is_ambiguous = sorted(ours, late).windows(2).any(|pair| pair[0].0 == pair[1].0);
        while is_ambiguous && early < late {
            let middle = early + (late - early) / 2;
            if agree(middle) { late = middle } else { early = middle + 1 }
        }
        // A child that both have needs no proof. The others keep their order within a class.
        let mut wanted = sorted(theirs, late).into_iter().peekable();
        let (mut spare, mut unfilled) = (Vec::new(), Vec::<(Node, usize)>::new());
        for (class, term, at) in sorted(ours, late) {
            while let Some(key) = wanted.next_if(|key| (key.0, key.1) < (class, term)) {
                unfilled.push((key.0, key.2));
            }
            if wanted.next_if(|key| key.1 == term).is_none() {
                spare.push((class, at));
            }
        }
        unfilled.extend(wanted.map(|key| (key.0, key.2)));
        spare.sort_unstable();
        unfilled.sort_unstable();
        let mut aligned = theirs.to_vec();
        spare.iter().zip(unfilled).for_each(|(from, to)| aligned[to.1] = ours[from.1]);
        Some(aligned)
    }
}
