//! What a graph writes down so that its equalities can be explained later.

use hashbrown::HashMap;

use super::EGraph;
use super::spelling::{Spellings, Term};
use crate::Pattern;
use crate::egraph::LoggedRule;
use crate::error::refuse;
use crate::{Image, Result, memory};

/// Everything that was added to a graph, and every reason for which classes were joined.
/// Congruence is left out, since it can be worked out again.
#[derive(Clone, Debug)]
pub struct Log {
    /// The image that the graph started from. Its rows are given to be in their classes.
    #[doc(hidden)]
    pub start: Image,
    /// Each class id that was issued since, in order. With the next three columns, each is
    /// defined as an operator over earlier ids.
    pub(crate) ids: Vec<u32>,
    /// Each definition's operator.
    pub(crate) ops: Vec<u32>,
    /// Where each definition's children start, and where the last one's end.
    pub(crate) child_offsets: Vec<u32>,
    /// Class ids.
    pub(crate) children: Vec<u32>,
    /// The reasons, in time order. Some may follow from others.
    pub(crate) entries: Vec<Entry>,
    /// What entries point into.
    pub(crate) words: Vec<u32>,
    /// Each distinct rule that was run.
    #[doc(hidden)]
    pub rules: Vec<LoggedRule>,
    /// The right sides that callbacks made.
    pub(crate) built: Vec<Pattern>,
    /// The entries that the last contradiction refused. There are none if congruence caused it.
    pub(crate) refused: Vec<Entry>,
    pub(crate) spellings: Spellings,
    /// The place of each of `rules`, as far as they have been looked for.
    places: HashMap<LoggedRule, u32>,
}

/// One reason for an equality.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    /// A caller joined two terms.
    Union {
        /// The first, as it was given.
        a: Term,
        /// The second, as it was given.
        b: Term,
        /// The caller's number for the reason.
        reason: Option<u32>,
    },
    /// A rule's right side was joined to its left.
    Rewrite {
        /// A place in [`Log::rules`].
        rule: u32,
        /// A place in [`Log::built`], if a callback made the right side.
        built: Option<u32>,
        /// The place in [`Log::words`] of the matched class, which each variable's follows.
        at: usize,
    },
    /// An operator over constant leaves was joined to the leaf of its value.
    Fold {
        /// The operator that was folded.
        op: u32,
        /// How many children it has.
        arity: u32,
        /// The operator of the value's leaf.
        value: u32,
        /// The place in [`Log::words`] of the operators of the children's leaves.
        at: usize,
    },
}

impl Entry {
    pub(crate) fn union_of_ids(&[a, b]: &[u32; 2]) -> Self {
        Self::Union { a: Term::Id(a), b: Term::Id(b), reason: None }
    }
}

impl Log {
    /// About how much work a replay of all of it is.
    #[doc(hidden)]
    pub fn size(&self) -> usize {
        self.start.num_rows() + self.ids.len() + self.entries.len()
    }

    /// The log of a graph that has just been made from `start`.
    pub(crate) fn new(start: &Image) -> Self {
        Self {
            start: start.clone(),
            ids: Vec::new(),
            ops: Vec::new(),
            child_offsets: vec![0],
            children: Vec::new(),
            entries: Vec::new(),
            words: Vec::new(),
            rules: Vec::new(),
            built: Vec::new(),
            refused: Vec::new(),
            spellings: Spellings::default(),
            places: HashMap::new(),
        }
    }

    pub(crate) fn definition(&self, id: u32) -> Option<usize> {
        // Ids count up, and may wrap around. Most often none is skipped.
        let first = *self.ids.first()?;
        let distance = id.wrapping_sub(first);
        let is_unbroken =
            self.ids[self.ids.len() - 1].wrapping_sub(first) as usize == self.ids.len() - 1;
        if is_unbroken {
            return Some(distance as usize).filter(|&index| index < self.ids.len());
        }
        self.ids.binary_search_by_key(&distance, |other| other.wrapping_sub(first)).ok()
    }

    pub(crate) fn children_of(&self, definition: usize) -> &[u32] {
        let [start, end] = [definition, definition + 1].map(|at| self.child_offsets[at] as usize);
        &self.children[start..end]
    }

    pub(crate) fn right_side(&self, rule: u32, built: Option<u32>) -> &Pattern {
        let own = || self.rules[rule as usize].rhs().expect("a callback's right side is logged");
        built.map_or_else(own, |index| &self.built[index as usize])
    }

    #[inline]
    pub(crate) fn reserve_definitions(&mut self, count: usize, slots: usize) -> Result<()> {
        memory::reserve(&mut self.ids, count)?;
        memory::reserve(&mut self.ops, count)?;
        memory::reserve(&mut self.child_offsets, count)?;
        memory::reserve(&mut self.children, slots)
    }

    #[inline]
    pub(crate) fn define(&mut self, id: u32, op: u32, children: impl Iterator<Item = u32>) {
        self.ids.push(id);
        self.ops.push(op);
        self.children.extend(children);
        self.child_offsets.push(self.children.len() as u32);
    }

    /// The place of a rule, which is added if it is new.
    pub(crate) fn place_of(&mut self, rule: LoggedRule) -> u32 {
        if self.places.is_empty() {
            self.places.extend(self.rules.iter().cloned().zip(0..));
        }
        *self.places.entry(rule).or_insert_with_key(|rule| {
            self.rules.push(rule.clone());
            self.rules.len() as u32 - 1
        })
    }

    /// Appends words for an entry, and returns where they start.
    #[inline]
    pub(crate) fn push_words(&mut self, words: &[u32]) -> Result<usize> {
        memory::reserve(&mut self.words, words.len())?;
        self.words.extend_from_slice(words);
        Ok(self.words.len() - words.len())
    }
}

impl EGraph {
    /// Makes an empty graph log all that it does from now on, for [`explain`](Self::explain).
    pub fn keep_proofs(&mut self) -> Result<()> {
        if self.num_rows() > 0 {
            refuse!("the graph has rows already; for one from an image, call `record_proofs`");
        }
        self.set_proof_log(Log::new(&self.commutative));
        Ok(())
    }

    /// Starts the proof log of a graph that has just been made from `start`.
    pub fn record_proofs(&mut self, start: &Image) {
        self.set_proof_log(Log::new(start));
    }

    /// Puts back the log of the graph that this one was restored from.
    #[doc(hidden)]
    pub fn set_proof_log(&mut self, log: Log) {
        self.log = Some(Box::new(log));
    }

    /// The proof log, if one is being kept.
    pub fn proof_log(&self) -> Option<&Log> {
        self.log.as_deref()
    }

    pub(crate) fn proof_log_mut(&mut self) -> Option<&mut Log> {
        self.log.as_deref_mut()
    }

    #[inline]
    pub(crate) fn record(&mut self, entry: Option<Entry>) -> Result<()> {
        match (&mut self.log, entry) {
            (Some(log), Some(entry)) => memory::push(&mut log.entries, entry),
            _ => Ok(()),
        }
    }
}
