//! A proof that two terms are equal, as a DAG of lemmas.

use std::collections::BTreeSet;

use super::closure::OPAQUE;
use crate::support::rows::Rows;

/// One of an [`Explanation`]'s terms. Equal terms have one id, and a term's children come before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TermId(pub u32);

/// Why a subterm may be rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Reason {
    /// The rule with this index in the graph's log.
    Rule(u32),
    /// The union with this index in a bulk run.
    Union(u32),
    /// A union in a growing graph, with the caller's number for its reason.
    Given(Option<u32>),
    /// An operator over constants has this value.
    Fold,
    /// A commutative operator's children were reordered.
    Commute,
    /// The image has both terms in this class.
    Image(u32),
}

/// How a lemma follows from its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inference {
    /// The parts lead from the left term to the right one. With none, the two are the same.
    Chain,
    /// The terms have one operator, and a part for each position at which their children differ.
    Congruence,
    /// One step. The parts prove a rule's premises, each from its variable's term.
    Rewrite(Reason),
}

/// An equality between two terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lemma {
    /// The left and the right term.
    pub sides: [TermId; 2],
    /// How it follows.
    pub inference: Inference,
}

/// A use of an earlier lemma.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// The lemma's index.
    pub lemma: u32,
    /// Whether it is read from left to right.
    pub forward: bool,
}

impl Part {
    /// The same use, within a lemma that is itself read in this direction.
    pub(super) fn read(self, forward: bool) -> Self {
        Self { forward: self.forward == forward, ..self }
    }
}

/// A term's place in the image that a proof started from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    /// The term.
    pub term: TermId,
    /// A class that holds it.
    pub class: u32,
    /// Its top row, or None for the leaf that stands for a class with no finite term.
    pub row: Option<u32>,
}

/// One rewrite of one subterm.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// The child positions that lead from the top of the whole term to the subterm.
    pub path: Vec<u32>,
    /// The subterm before the step.
    pub before: TermId,
    /// The subterm after it.
    pub after: TermId,
    /// What allows it.
    pub reason: Reason,
    /// Whether the rule, union or fold is read from left to right.
    pub forward: bool,
}

/// A proof that two terms are equal. Its size is near-linear in the graph, however many its steps.
#[derive(Clone, Debug)]
pub struct Explanation {
    pub(super) terms: Rows<TermId>,
    pub(super) members: Vec<Member>,
    /// Parts come before the lemmas that use them. The last is the whole proof.
    pub(super) lemmas: Vec<Lemma>,
    pub(super) parts: Rows<Part>,
}

impl Explanation {
    /// The two terms that it proves equal.
    pub fn sides(&self) -> [TermId; 2] {
        self.lemmas[self.whole() as usize].sides
    }

    /// The number of distinct terms.
    pub fn num_terms(&self) -> usize {
        self.terms.len()
    }

    /// A term's operator, or None for the leaf that stands for a class with no finite term.
    pub fn op(&self, term: TermId) -> Option<u32> {
        Some(self.terms.op(term.0)).filter(|&op| op != OPAQUE)
    }

    /// A term's children.
    pub fn children(&self, term: TermId) -> &[TermId] {
        self.terms.children(term.0)
    }

    /// The terms that come from an image, in order.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The lemmas, each after its parts. The last is the whole proof.
    pub fn lemmas(&self) -> &[Lemma] {
        &self.lemmas
    }

    /// What the lemma with this index follows from.
    pub fn parts(&self, lemma: u32) -> &[Part] {
        self.parts.children(lemma)
    }

    fn whole(&self) -> u32 {
        self.lemmas.len() as u32 - 1
    }

    /// The number of steps, which is exact up to 2^53, and may be infinite.
    pub fn num_steps(&self) -> f64 {
        let mut counts: Vec<f64> = Vec::with_capacity(self.lemmas.len());
        for (index, lemma) in (0..).zip(&self.lemmas) {
            let parts = self.parts(index).iter().map(|part| counts[part.lemma as usize]);
            let is_step = matches!(lemma.inference, Inference::Rewrite(_));
            counts.push(if is_step { 1.0 } else { parts.fold(0.0, |sum, count| sum + count) });
        }
        counts[self.whole() as usize]
    }

    /// The reasons of the steps. What only proves a rule's premise is no step.
    pub fn reasons(&self) -> BTreeSet<Reason> {
        let mut is_used = vec![false; self.lemmas.len()];
        is_used[self.whole() as usize] = true;
        let mut reasons = BTreeSet::new();
        for index in (0..=self.whole()).rev() {
            match self.lemmas[index as usize].inference {
                _ if !is_used[index as usize] => {}
                Inference::Rewrite(reason) => _ = reasons.insert(reason),
                _ => self.parts(index).iter().for_each(|part| is_used[part.lemma as usize] = true),
            }
        }
        reasons
    }

    /// For a bulk run, the indices of given unions that suffice, ascending.
    pub fn unions(&self) -> Vec<u32> {
        let index = |reason| if let Reason::Union(index) = reason { Some(index) } else { None };
        self.reasons().into_iter().filter_map(index).collect()
    }

    /// The rewrites that lead from the left term to the right one. They may be exponentially many.
    pub fn steps(&self) -> impl Iterator<Item = Step> {
        // Each part to come, with the length of the path above it and the position that it adds.
        let mut pending = vec![(Part { lemma: self.whole(), forward: true }, 0, None)];
        let mut path = Vec::new();
        std::iter::from_fn(move || {
            loop {
                let (Part { lemma, forward }, depth, position) = pending.pop()?;
                path.truncate(depth);
                path.extend(position);
                let Lemma { sides: [left, right], inference } = self.lemmas[lemma as usize];
                let parts = self.parts(lemma).iter().map(|part| part.read(forward));
                let start = pending.len();
                match inference {
                    Inference::Rewrite(reason) => {
                        let (before, after) = if forward { (left, right) } else { (right, left) };
                        let forward =
                            forward || matches!(reason, Reason::Commute | Reason::Image(_));
                        return Some(Step { path: path.clone(), before, after, reason, forward });
                    }
                    Inference::Chain => pending.extend(parts.map(|part| (part, path.len(), None))),
                    Inference::Congruence => {
                        let pairs = self.children(left).iter().zip(self.children(right));
                        let differing = (0u32..).zip(pairs).filter(|(_, (a, b))| a != b);
                        let placed = parts.zip(differing);
                        pending.extend(placed.map(|(part, (at, _))| (part, path.len(), Some(at))));
                    }
                }
                if forward || inference == Inference::Congruence {
                    pending[start..].reverse();
                }
            }
        })
    }
}
