//! A class's terms in order of tree cost, each found only when it is asked for.
//!
//! This is Huang and Chiang's lazy k-best algorithm. A term is a row and, for each child, a rank
//! among that class's terms. A class's next term either has another row over the children's
//! cheapest terms, or differs from an earlier term by one step in one child's rank.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::choice::Choice;
use super::part::Part;
use super::sum::{Sum, Value};
use super::tree::{Forest, sum_below};
use crate::error::poll;
use crate::ids::{DenseId, Id, Row};
use crate::{Error, Result, Stop, memory};

/// Up to `count` terms of `root`, which must have one, as the roots of one DAG.
pub(super) fn cheapest(
    part: &Part,
    forest: &Forest<Sum>,
    root: DenseId,
    count: usize,
    stop: Stop,
) -> Result<Choice> {
    let mut search = Search { part, forest, classes: HashMap::new() };
    let mut found = count.min(1);
    while found < count && search.find_next(root)? {
        found += 1;
        poll(stop)?;
    }
    search.choice(root, found as u32)
}

/// A term that has been found.
struct Ranked {
    row: Row,
    /// Each child's rank.
    ranks: Vec<u32>,
    cost: Sum,
}

/// A term that may come next: `row` over its children's cheapest terms, or else an earlier term
/// with one child's rank raised.
#[derive(Clone, Copy)]
struct Offer {
    row: Row,
    step: Option<Step>,
    cost: Sum,
}

#[derive(Clone, Copy)]
struct Step {
    from: usize,
    child: usize,
}

/// A class whose second term has been asked for.
#[derive(Default)]
struct Class {
    terms: Vec<Ranked>,
    offers: Vec<Offer>,
    /// The offers that haven't been taken, by cost and then by age.
    queue: BinaryHeap<Reverse<((u64, i64), usize)>>,
    /// The child of the last term whose step is to be offered next. It starts at the one whose
    /// rank was raised last, so that no term is offered twice.
    next_child: usize,
    is_exhausted: bool,
}

impl Class {
    fn offer(&mut self, offer: Offer) -> Result<()> {
        self.queue.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
        self.queue.push(Reverse((offer.cost.order(), self.offers.len())));
        memory::push(&mut self.offers, offer)
    }
}

struct Search<'a> {
    part: &'a Part,
    forest: &'a Forest<Sum>,
    classes: HashMap<DenseId, Class>,
}

impl Search<'_> {
    /// Finds one more term of `root`, and says whether there was one.
    ///
    /// A class waits only for the successor of a proper subterm of its last term, so no class
    /// waits for itself, even on a cycle.
    fn find_next(&mut self, root: DenseId) -> Result<bool> {
        let mut waiting = vec![root];
        while let Some(&class) = waiting.last() {
            match self.offer_steps(class)? {
                Some(child) => memory::push(&mut waiting, child)?,
                None => {
                    self.take_cheapest(class)?;
                    waiting.pop();
                }
            }
        }
        Ok(!self.open(root)?.is_exhausted)
    }

    /// Offers the steps from the class's last term, or names a child whose next term that needs.
    fn offer_steps(&mut self, class: DenseId) -> Result<Option<DenseId>> {
        let graph = &self.part.graph;
        loop {
            let at = self.open(class)?.next_child;
            let terms = &self.classes[&class].terms;
            let (from, last) = (terms.len() - 1, &terms[terms.len() - 1]);
            let (row, children) = (last.row, graph.children(last.row));
            let Some(&child) = children.get(at) else { return Ok(None) };
            let rank = last.ranks[at] + 1;
            // Equal children of a commutative row keep their ranks in falling order.
            let is_reordering = at > 0
                && children[at - 1] == child
                && last.ranks[at - 1] < rank
                && self.part.labels.commutative.binary_search(&self.part.op(row).0).is_ok();
            let mut offer = None;
            if !is_reordering {
                if let Some(raised) = self.cost(child, rank) {
                    let cost = self.replaced(last, at, raised);
                    offer = Some(Offer { row, step: Some(Step { from, child: at }), cost });
                } else if !self.classes.get(&child).is_some_and(|child| child.is_exhausted) {
                    return Ok(Some(child));
                }
            }
            let state = self.open(class)?;
            state.next_child += 1;
            offer.into_iter().try_for_each(|offer| state.offer(offer))?;
        }
    }

    /// The cost of `term` if its child at `place` cost this much instead.
    fn replaced(&self, term: &Ranked, place: usize, cost: Sum) -> Sum {
        let child = self.part.graph.children(term.row)[place];
        self.cost(child, term.ranks[place]).map_or(cost, |old| term.cost.plus(cost.minus(old)))
    }

    fn take_cheapest(&mut self, class: DenseId) -> Result<()> {
        let graph = &self.part.graph;
        let state = self.open(class)?;
        let Some(Reverse((_, index))) = state.queue.pop() else {
            state.is_exhausted = true;
            return Ok(());
        };
        let Offer { row, step, cost } = state.offers[index];
        let mut ranks = memory::filled(graph.children(row).len(), 0)?;
        if let Some(Step { from, child }) = step {
            ranks.copy_from_slice(&state.terms[from].ranks);
            ranks[child] += 1;
        }
        state.next_child = step.map_or(0, |step| step.child);
        memory::push(&mut state.terms, Ranked { row, ranks, cost })
    }

    /// The state of a class that has a term, which starts with the cheapest.
    fn open(&mut self, class: DenseId) -> Result<&mut Class> {
        let (graph, Forest { choice, values, .. }) = (&self.part.graph, self.forest);
        self.classes.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
        let entry = match self.classes.entry(class) {
            Entry::Occupied(entry) => return Ok(entry.into_mut()),
            Entry::Vacant(entry) => entry,
        };
        let (best, cost) = (choice[class.index()], values[class.index()]);
        let ranks = memory::filled(graph.children(best).len(), 0)?;
        let mut state =
            Class { terms: vec![Ranked { row: best, ranks, cost }], ..Class::default() };
        for row in graph.rows(class).filter(|&row| row != best) {
            if graph.children(row).iter().all(|child| choice[child.index()] != Row::NONE) {
                let cost = sum_below(graph, row, values).plus(graph.cost(row).into());
                state.offer(Offer { row, step: None, cost })?;
            }
        }
        Ok(entry.insert(state))
    }

    /// The cost of a class's term of this rank, if that has been found.
    fn cost(&self, class: DenseId, rank: u32) -> Option<Sum> {
        match rank {
            0 => Some(self.forest.values[class.index()]),
            _ => Some(self.classes.get(&class)?.terms.get(rank.index())?.cost),
        }
    }

    /// The first `count` terms of `root`, which have been found.
    fn choice(&self, root: DenseId, count: u32) -> Result<Choice> {
        let graph = &self.part.graph;
        let roots = memory::collected((0..count).map(|rank| (root, rank)))?;
        Choice::unfolded(graph, &roots, |(class, rank), below| {
            let term = self.classes.get(&class).map(|state| &state.terms[rank.index()]);
            let row = term.map_or(self.forest.choice[class.index()], |term| term.row);
            let rank_at = |place: usize| term.map_or(0, |term| term.ranks[place]);
            below.extend(graph.children(row).iter().enumerate().map(|(at, &c)| (c, rank_at(at))));
            row
        })
    }
}
