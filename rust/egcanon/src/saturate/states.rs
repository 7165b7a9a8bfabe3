//! What a graph keeps about each rule that has run in it.

use std::sync::Arc;

use hashbrown::HashMap;

use super::bound::{Bound, naming};
use super::lanes::Lanes;
use super::report::Tally;
use super::{Rule, RuleSet};
use crate::egraph::Attachment;
use crate::matching::Matcher;
use crate::tuning::{MAX_REMEMBERED_RULES, MAX_REMEMBERED_SETS};
use crate::{EGraph, Error, Result};

#[derive(Clone)]
pub(super) struct State {
    pub bound: Arc<Bound>,
    pub matcher: Matcher,
    pub tally: Tally,
    /// The call that last listed it, so that a rule which is listed twice is noticed.
    listed_in: u64,
}

#[derive(Default)]
pub(super) struct RuleStates {
    pub states: Vec<State>,
    /// By a rule, and how many times it has come before in one list.
    places: HashMap<(Rule, u32), u32>,
    /// By its address, each set with the places of its rules.
    sets: HashMap<usize, (RuleSet, Arc<[u32]>)>,
    calls: u64,
    /// Working memory that [`EGraph::step`] keeps, since it may be called thousands of times.
    pub lanes: Lanes,
}

impl Attachment for RuleStates {
    fn copy(&self) -> Box<dyn Attachment> {
        let (states, places, sets) = (self.states.clone(), self.places.clone(), self.sets.clone());
        Box::new(Self { states, places, sets, calls: self.calls, lanes: Lanes::default() })
    }
}

impl RuleStates {
    /// The place of each rule's state, which is made if it is new.
    pub fn places_of(&mut self, rules: &[Rule], graph: &mut EGraph) -> Result<Vec<u32>> {
        if self.states.len() > MAX_REMEMBERED_RULES && self.sets.is_empty() {
            *self = Self::default();
        }
        self.calls += 1;
        self.places.reserve(rules.len().saturating_sub(self.places.len()));
        self.states.reserve(rules.len().saturating_sub(self.states.len()));
        rules
            .iter()
            .map(|rule| self.place_of(rule, graph).map_err(|error| naming(rule, error)))
            .collect()
    }

    fn place_of(&mut self, rule: &Rule, graph: &mut EGraph) -> Result<u32> {
        for repeats in 0.. {
            let place = match self.places.entry((rule.clone(), repeats)) {
                hashbrown::hash_map::Entry::Occupied(entry) => *entry.get(),
                hashbrown::hash_map::Entry::Vacant(entry) => {
                    self.states.push(State::new(rule, graph)?);
                    *entry.insert(self.states.len() as u32 - 1)
                }
            };
            if std::mem::replace(&mut self.states[place as usize].listed_in, self.calls)
                != self.calls
            {
                return Ok(place);
            }
        }
        Err(Error::OutOfMemory)
    }

    pub fn places_of_set(&mut self, set: &RuleSet, graph: &mut EGraph) -> Result<Arc<[u32]>> {
        let address = Arc::as_ptr(&set.0).addr();
        if let Some((_, places)) = self.sets.get(&address) {
            return Ok(Arc::clone(places));
        }
        let places: Arc<[u32]> = self.places_of(set.rules(), graph)?.into();
        if self.sets.len() >= MAX_REMEMBERED_SETS {
            self.sets.clear();
        }
        self.sets.insert(address, (set.clone(), Arc::clone(&places)));
        Ok(places)
    }

    pub fn tally_of(&self, rule: &Rule) -> Tally {
        self.places
            .get(&(rule.clone(), 0))
            .map(|&place| self.states[place as usize].tally)
            .unwrap_or_default()
    }
}

impl State {
    fn new(rule: &Rule, graph: &mut EGraph) -> Result<Self> {
        let (parts, bound) = (&*rule.0, Bound::new(rule, graph)?);
        let matcher = Matcher::new(&parts.query, &bound.ops, parts.has_subsumed, graph)?;
        let index = graph.index_mut();
        matcher
            .relations()
            .iter()
            .for_each(|&relation| index.relations[relation as usize].users += 1);
        Ok(Self { bound: Arc::new(bound), matcher, tally: Tally::default(), listed_in: 0 })
    }
}
