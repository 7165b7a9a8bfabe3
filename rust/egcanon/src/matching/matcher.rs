//! One query in one graph: chooses the plans that find its new matches.
//!
//! A plan starts as a guess, which all graphs share. A search that looks small is first tried with
//! a little fuel, and most end there. Only one that doesn't is worth planning again from a sample.

use std::sync::{Arc, OnceLock};

use super::order::{best_plan, layouts, order};
use super::plan::Plan;
use super::query::{Head, Query, Start};
use super::sample::Subject;
use super::search::Place;
use super::{Cursor, Search};
use crate::table::{Epoch, Index, Layout, Schema};
use crate::tuning::{
    GUESSED_KEY_TUPLES, STEPS_PER_SEARCH, TRIAL_STARTS, TRIAL_STEPS, TUPLES_PER_NEW_TUPLE,
};
use crate::{EGraph, OpId, Result, Workers};

/// The plans that follow from one query's shape alone, by [`Start::number`]. All graphs share them.
#[derive(Debug, Default)]
pub(crate) struct Guesses(OnceLock<Box<[OnceLock<Arc<Plan>>]>>);

/// A plan with its keys in this graph.
#[derive(Clone)]
struct Prepared {
    plan: Arc<Plan>,
    places: Vec<Place>,
    start: Start,
    /// The tuples of all atoms when it was made from a sample, or 0 for a guess.
    sampled_at: usize,
    /// About how many steps its searches have taken. Once that is over `patience` it is made again,
    /// since relations of the same sizes can have other contents. Patience doubles each time.
    spent: usize,
    patience: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Matcher {
    /// Each atom's relation.
    relations: Vec<u32>,
    /// Whether an atom is commutative with over two children, which the shared plans don't expect.
    has_sorted: bool,
    /// The last epoch whose matches have all been applied.
    pub seen: Epoch,
    /// A relation that was empty when last looked at. While it is, nothing else need be read.
    empty: Option<u32>,
    fixed: Vec<u32>,
    /// First one that tries every match, and then one that starts from each atom's new tuples.
    plans: Vec<Option<Prepared>>,
    /// The steps that the first of those last took, or 0 if that is unknown.
    whole_cost: usize,
    /// Places in `plans`: the searches to try, and those that are left for the lanes.
    small: Vec<usize>,
    large: Vec<usize>,
    /// An empty list, kept for its memory.
    slots: Vec<usize>,
    /// The matches that trials found.
    pub found: Vec<u32>,
}

impl Matcher {
    /// `ops` has the graph's id for each of the rule's operators.
    pub fn new(
        query: &Query,
        ops: &[OpId],
        has_subsumed: bool,
        graph: &mut EGraph,
    ) -> Result<Self> {
        let mut matcher =
            Self { relations: Vec::with_capacity(query.atoms.len()), ..Self::default() };
        for atom in &query.atoms {
            let arity = atom.variables.len() - 1;
            let relation = match atom.head {
                Head::Table(table) => graph.relation_of(table, arity)?,
                Head::Classes => graph.relation_for(Schema::CLASSES),
                Head::Operator(op) => {
                    let op = ops[op as usize].0;
                    let schema = Schema::of(op, arity, graph.is_commutative(op));
                    matcher.has_sorted |= schema.layout == Layout::Sorted;
                    graph.relation_for(Schema { has_subsumed, ..schema })
                }
            };
            matcher.relations.push(relation as u32);
        }
        Ok(matcher)
    }

    pub fn relations(&self) -> &[u32] {
        &self.relations
    }

    /// Whether the relation that last ruled it out is still empty.
    #[inline]
    pub fn is_blocked(&self, graph: &EGraph) -> bool {
        self.empty.is_some_and(|relation| graph.index().grown_at[relation as usize] == 0)
    }

    /// False if it is sure to have no new match. It must be asked before [`choose`](Self::choose).
    #[inline]
    pub fn may_match(&mut self, query: &Query, graph: &EGraph) -> bool {
        let (grown_at, mut latest) = (&graph.index().grown_at, 1);
        for &relation in &self.relations {
            if grown_at[relation as usize] == 0 {
                self.empty = Some(relation);
                return false;
            }
            latest = latest.max(grown_at[relation as usize]);
        }
        (query.fixed.is_empty() || self.follow_fixed(query, graph)) && latest > self.seen
    }

    /// Finds the fixed variables' classes, and says whether they agree where a variable has two.
    fn follow_fixed(&mut self, query: &Query, graph: &EGraph) -> bool {
        self.fixed.resize(query.fixed.len(), u32::MAX);
        for (known, &(_, class)) in self.fixed.iter_mut().zip(&query.fixed) {
            let class = graph.find(class).unwrap_or(class).0;
            if std::mem::replace(known, class) != class {
                self.seen = 0; // Old tuples may fit now.
            }
        }
        let mut pairs = query.fixed.windows(2).zip(self.fixed.windows(2));
        pairs.all(|(given, classes)| given[0].0 != given[1].0 || classes[0] == classes[1])
    }

    /// Chooses the searches for the matches that have a tuple newer than `seen`, and asks the
    /// index for their keys.
    pub fn choose(
        &mut self,
        query: &Query,
        guesses: &Guesses,
        index: &mut Index,
        workers: &Workers,
    ) -> Result<()> {
        self.clear();
        if self.plans.is_empty() {
            self.plans.resize(1 + query.atoms.len(), None);
        }
        let (mut new, mut all, mut smallest) = (0, 0, (usize::MAX, 0));
        let mut slots = std::mem::take(&mut self.slots);
        for (atom, &relation) in self.relations.iter().enumerate() {
            let relation = &index.relations[relation as usize];
            let count = relation.tuples.len - relation.first_after(self.seen);
            slots.extend((count > 0).then_some(1 + atom));
            (new, all) = (new + count, all + relation.tuples.len);
            // Starting from the top finds matches in the order of their classes, which is worth
            // some more tuples.
            let size = relation.tuples.len * if atom == query.top { 1 } else { 2 };
            smallest = smallest.min((size, atom));
        }
        let is_mostly_new = new * TUPLES_PER_NEW_TUPLE > all;
        let whole_cost =
            if self.whole_cost == 0 { all } else { self.whole_cost.max(smallest.0 / 2) };
        if self.seen == 0 || is_mostly_new || whole_cost <= new + slots.len() * STEPS_PER_SEARCH {
            slots.clear();
            slots.push(0);
        }
        for slot in slots.drain(..) {
            let start = match slot {
                0 if query.atoms.is_empty() => Start::Fixed,
                0 if smallest.0 > workers.scaled(STEPS_PER_SEARCH) && query.has_fixed_key() => {
                    Start::Fixed
                }
                0 => Start::All(smallest.1),
                _ => Start::New(slot - 1),
            };
            if self.plans[slot].as_ref().is_none_or(|old| old.sampled_at == 0 && old.start != start)
            {
                self.plans[slot] =
                    Some(self.prepare(self.guess(query, guesses, start, index)?, start, index));
            }
            if !self.is_worth_a_trial(slot, query, index, workers) {
                self.large.push(slot);
            } else {
                self.small.push(slot);
                self.want_keys(slot, index);
            }
        }
        self.slots = slots;
        Ok(())
    }

    fn is_worth_a_trial(
        &self,
        slot: usize,
        query: &Query,
        index: &Index,
        workers: &Workers,
    ) -> bool {
        let Some(prepared) = &self.plans[slot] else { return false };
        // A guess mustn't be the reason for a large key.
        let is_cheap = |&Place { relation, key }: &Place| {
            let relation = &index.relations[relation as usize];
            key.is_none_or(|key| relation.unlisted_in(key as usize) <= GUESSED_KEY_TUPLES)
        };
        self.search(prepared, query, index).starts().len() <= workers.scaled(TRIAL_STARTS)
            && prepared.spent <= prepared.patience
            && (prepared.sampled_at > 0 || prepared.places.iter().all(is_cheap))
    }

    /// Runs the searches that look small, into `found`. Those that aren't are left for the lanes.
    /// It gives up once it has more than `most` matches.
    pub fn try_small(
        &mut self,
        query: &Query,
        graph: &EGraph,
        cursor: &mut Cursor,
        most: u64,
    ) -> Result<()> {
        let mut found = std::mem::take(&mut self.found);
        let most_words = most.saturating_mul(query.outputs.len() as u64);
        let allowed = graph.workers().scaled(TRIAL_STEPS) + query.atoms.len() * STEPS_PER_SEARCH;
        for place in 0..self.small.len() {
            let slot = self.small[place];
            let Some(prepared) = &self.plans[slot] else { continue };
            let (search, before) = (self.search(prepared, query, graph.index()), found.len());
            let (mut starts, mut fuel) = (search.starts(), allowed);
            cursor.abandon();
            while let Some(group) = cursor.next(&search, graph, &mut starts, &mut fuel)? {
                group.append_to(&mut found)?;
                if found.len() as u64 > most_words {
                    self.found = found;
                    return Ok(());
                }
            }
            if cursor.is_under_way() {
                found.truncate(before);
                self.large.push(slot);
            } else if slot == 0 {
                self.whole_cost = allowed - fuel + 1;
            }
            // Steps that lead to a match are needed under any plan.
            let needed = 2 * query.atoms.len() * (found.len() - before) / query.outputs.len();
            self.plans[slot]
                .iter_mut()
                .for_each(|p| p.spent += (allowed - fuel).saturating_sub(needed));
        }
        self.found = found;
        Ok(())
    }

    pub fn has_large(&self) -> bool {
        !self.large.is_empty()
    }

    /// Plans the large searches again if the relations' sizes have moved, and asks for their keys.
    /// Samples run the query's conditions only if `runs_conditions`.
    pub fn plan_large(
        &mut self,
        query: &Query,
        graph: &mut EGraph,
        runs_conditions: bool,
    ) -> Result<()> {
        let size: usize =
            self.relations.iter().map(|&r| graph.index().relations[r as usize].live()).sum();
        for place in 0..self.large.len() {
            let slot = self.large[place];
            let Some(old) = &mut self.plans[slot] else { continue };
            old.spent = old.spent.saturating_add(TRIAL_STEPS);
            let (then, patience) = (old.sampled_at, old.patience);
            let is_due = 3 * size.min(then) < 2 * size.max(then) || old.spent > patience;
            if is_due && !self.has_sorted && query.atoms.len() + query.fixed.len() > 1 && size > 0 {
                let (relations, fixed, seen) = (&self.relations[..], &self.fixed[..], self.seen);
                let subject = Subject { query, relations, fixed, seen, runs_conditions };
                let (plan, start, cost) = best_plan(subject, slot.checked_sub(1), graph)?;
                let prepared = self.prepare(Arc::new(plan), start, graph.index_mut());
                self.plans[slot] = Some(Prepared {
                    sampled_at: size,
                    patience: patience.saturating_mul(2),
                    ..prepared
                });
                self.whole_cost = if slot == 0 { cost as usize + 1 } else { self.whole_cost };
            } else if is_due {
                old.spent = 0;
            } else if slot == 0 {
                self.whole_cost = self.whole_cost.max(TRIAL_STEPS);
            }
            self.want_keys(slot, graph.index_mut());
        }
        Ok(())
    }

    fn guess(
        &self,
        query: &Query,
        guesses: &Guesses,
        start: Start,
        index: &Index,
    ) -> Result<Arc<Plan>> {
        let slots = || (0..=2 * query.atoms.len()).map(|_| OnceLock::new()).collect();
        let shared = (!self.has_sorted).then(|| &guesses.0.get_or_init(slots)[start.number()]);
        if let Some(plan) = shared.and_then(OnceLock::get) {
            return Ok(Arc::clone(plan));
        }
        let layouts = layouts(&self.relations, index);
        let plan =
            Arc::new(Plan::new(query, &layouts, start, &order(query, &layouts, start, None)?));
        shared.into_iter().for_each(|shared| _ = shared.set(Arc::clone(&plan)));
        Ok(plan)
    }

    fn prepare(&self, plan: Arc<Plan>, start: Start, index: &mut Index) -> Prepared {
        let places = plan.probes.iter().map(|probe| {
            let relation = self.relations[probe.atom] + u32::from(probe.is_companion);
            let columns = plan.columns[probe.columns.clone()].iter().copied();
            let key = || index.relations[relation as usize].key_for(columns) as u32;
            Place { relation, key: (!probe.columns.is_empty()).then(key) }
        });
        Prepared {
            places: places.collect(),
            plan,
            start,
            sampled_at: 0,
            spent: 0,
            patience: 2 * TRIAL_STEPS,
        }
    }

    fn want_keys(&self, slot: usize, index: &mut Index) {
        for &Place { relation, key } in
            self.plans[slot].iter().flat_map(|prepared| &prepared.places)
        {
            key.into_iter().for_each(|key| index.want(relation as usize, key as usize));
        }
    }

    fn search<'a>(
        &'a self,
        prepared: &'a Prepared,
        query: &'a Query,
        index: &'a Index,
    ) -> Search<'a> {
        let Prepared { plan, places, .. } = prepared;
        Search { query, plan, places, fixed: &self.fixed, index, seen: self.seen }
    }

    /// The searches that trials didn't finish. The index's keys must be up to date.
    pub fn large_searches<'a>(
        &'a self,
        query: &'a Query,
        index: &'a Index,
    ) -> impl Iterator<Item = Search<'a>> {
        let plans = self.large.iter().filter_map(|&slot| self.plans[slot].as_ref());
        plans.map(move |prepared| self.search(prepared, query, index))
    }

    /// Forgets the searches that were chosen, and what they found.
    pub fn clear(&mut self) {
        self.small.clear();
        self.large.clear();
        self.found.clear();
    }
}
