//! What a graph keeps about each rule that has run in it.

use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;

use super::actions::{Operand, Target};
use super::lanes::Lanes;
use super::report::Tally;
use super::{Rule, RuleSet};
use crate::egraph::Write;
use crate::error::refuse;
use crate::matching::Matcher;
use crate::tuning::{MAX_REMEMBERED_RULES, MAX_REMEMBERED_SETS};
use crate::{EGraph, Error, Instruction, OpId, Result, Value};

/// A rule with one graph's operator ids.
#[derive(Clone)]
pub(super) struct Bound {
    pub rule: Rule,
    pub ops: Vec<OpId>,
    /// Its place in the proof log, once it is there, if that is the same for every match.
    pub logged: OnceLock<u32>,
    /// Whether its expressions call what may run only on the calling thread.
    pub calls_out: bool,
    /// Whether they read constants or analysis values, which may be objects with such methods.
    pub reads_facts: bool,
    /// Whether all of its matches are found, and sorted, before any is applied. Conditions that
    /// look at classes mustn't see the iteration's unions. And a table's merge may tell the order
    /// of its outputs, which is then oldest first, much as in egglog, whatever the plan.
    pub is_collected: bool,
    pub must_precede_unions: bool,
}

#[derive(Clone)]
pub(super) struct State {
    pub bound: Arc<Bound>,
    pub matcher: Matcher,
    pub tally: Tally,
    /// The call that last listed it, so that a rule which is listed twice is noticed.
    listed_in: u64,
}

#[derive(Default)]
pub(crate) struct RuleStates {
    pub(super) states: Vec<State>,
    /// By a rule, and how many times it has come before in one list.
    places: HashMap<(Rule, u32), u32>,
    /// By its address, each set with the places of its rules.
    sets: HashMap<usize, (RuleSet, Arc<[u32]>)>,
    calls: u64,
    /// Working memory that [`EGraph::step`] keeps, since it may be called thousands of times.
    pub(super) lanes: Lanes,
    /// Whether a run has the real one.
    pub(super) is_lent: bool,
}

impl Clone for RuleStates {
    fn clone(&self) -> Self {
        let (states, places, sets) = (self.states.clone(), self.places.clone(), self.sets.clone());
        Self { states, places, sets, calls: self.calls, ..Self::default() }
    }
}

impl RuleStates {
    /// The place of each rule's state, which is made if it is new.
    pub(super) fn places_of(&mut self, rules: &[Rule], graph: &mut EGraph) -> Result<Vec<u32>> {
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

    pub(super) fn places_of_set(
        &mut self,
        set: &RuleSet,
        graph: &mut EGraph,
    ) -> Result<Arc<[u32]>> {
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

    pub(super) fn tally_of(&self, rule: &Rule) -> Tally {
        self.places
            .get(&(rule.clone(), 0))
            .map(|&place| self.states[place as usize].tally)
            .unwrap_or_default()
    }
}

/// Puts a rule's name before the message of an input error.
pub(super) fn naming(rule: &Rule, error: Error) -> Error {
    match error {
        Error::Input(cause) if !rule.name().is_empty() => {
            Error::Input(format!("rule '{}': {cause}", rule.name()))
        }
        other => other,
    }
}

impl State {
    fn new(rule: &Rule, graph: &mut EGraph) -> Result<Self> {
        let parts = &*rule.0;
        let ops = parts.operators.iter().map(|value| graph.operators_mut().intern(value));
        let mut bound = Bound {
            rule: rule.clone(),
            ops: ops.collect::<Result<_>>()?,
            logged: OnceLock::new(),
            calls_out: false,
            reads_facts: false,
            is_collected: rule.condition_instructions().any(|i| matches!(i, Instruction::Class(_)))
                || parts
                    .actions
                    .effects
                    .iter()
                    .any(|effect| matches!(effect.0, Target::Table(_, Write::Set))),
            must_precede_unions: parts.actions.must_precede_unions(),
        };
        check_names(rule, graph)?;
        for instruction in rule.instructions() {
            match instruction {
                Instruction::Constant(_) | Instruction::HasConstant(_) => graph.watch_constants(),
                Instruction::Data(_) if !graph.has_analysis() => {
                    refuse!("it reads `data`, but the graph has no analysis")
                }
                Instruction::Data(_) => graph.watch_data(),
                Instruction::Function(name, _) => {
                    bound.calls_out |= graph.function(name).map(|_| true)?
                }
                Instruction::Call(primitive, _) => {
                    bound.calls_out |= primitive.needs_calling_thread()
                }
                Instruction::Literal(value) => bound.calls_out |= matches!(value, Value::Object(_)),
                _ => {}
            }
            bound.reads_facts |=
                matches!(instruction, Instruction::Constant(_) | Instruction::Data(_));
        }
        if rule.has_callback() {
            graph.watch_data();
        }
        if rule.has_callback() || !parts.query.conditions.is_empty() && parts.source.is_some() {
            graph.watch_constants();
        }
        let matcher = Matcher::new(&parts.query, &bound.ops, parts.has_subsumed, graph)?;
        let index = graph.index_mut();
        matcher
            .relations()
            .iter()
            .for_each(|&relation| index.relations[relation as usize].users += 1);
        Ok(Self { bound: Arc::new(bound), matcher, tally: Tally::default(), listed_in: 0 })
    }
}

/// Refuses a rule that names a class or a table which the graph lacks.
pub(super) fn check_names(rule: &Rule, graph: &EGraph) -> Result<()> {
    let parts = &*rule.0;
    if parts.source.is_none() && graph.proof_log().is_some() {
        refuse!("a graph that keeps proofs takes only rewrites");
    }
    let in_actions = parts.actions.operands.iter().filter_map(|operand| match *operand {
        Operand::Class(class) => Some(class),
        _ => None,
    });
    let mut classes = parts.query.fixed.iter().map(|fixed| fixed.1).chain(in_actions);
    classes.try_for_each(|class| graph.known(class).map(drop))?;
    parts.actions.effects.iter().try_for_each(|(target, nodes)| match *target {
        Target::Table(table, kind) => {
            graph.relation_of(table, nodes.len() - usize::from(kind != Write::Remove)).map(drop)
        }
        _ => Ok(()),
    })
}
