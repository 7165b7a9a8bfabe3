//! Orders a query's atoms into nested loops, and chooses which loops find a rule's new matches.

use std::ops::Range;

use super::query::Query;
use super::relation::{Layout, PADDED_WIDTH};
use super::{Epoch, Index, Rule, Search, Source};
use crate::Result;
use crate::tuning::{MAX_ATOMS_TO_START_FROM_EACH, TUPLES_PER_NEW_TUPLE};

/// Which of a relation's tuples a loop takes, given those that the rule has seen.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Age {
    Any,
    Old,
    New,
    /// Any, and a new one counts toward a later `NewUnlessFound`.
    Noted,
    /// New ones, unless an outer loop stands on a new tuple.
    NewUnlessFound,
}

/// What one loop ranges over.
pub(super) enum Items {
    /// A relation's tuples, or with a key those whose columns equal some registers.
    Tuples { relation: usize, age: Age, key: Option<(usize, Range<usize>)> },
    /// The distinct children of a commutative tuple that no outer loop has taken. The registers
    /// are the tuple's children, and the set of those taken.
    Children { children: Range<usize>, taken: Option<usize> },
}

/// One loop. It copies each item into the registers from `target` on.
pub(super) struct Step {
    pub items: Items,
    pub target: usize,
    /// Pairs of registers that must then be equal.
    pub checks: Range<usize>,
}

#[derive(Default)]
pub(super) struct Plan {
    pub steps: Vec<Step>,
    /// The registers that keys, checks and outputs name.
    pub operands: Vec<u32>,
    pub outputs: Range<usize>,
    pub num_registers: usize,
}

/// A rule's plans, each made when it is first needed.
pub(crate) struct Plans {
    query: Query,
    /// One that starts from each atom's new tuples, and last one that starts from the top.
    plans: Vec<Option<Plan>>,
    chosen: Vec<usize>,
    seen: Epoch,
}

impl Plans {
    pub fn new(rule: &Rule, index: &mut Index, source: &impl Source) -> Result<Self> {
        let query = Query::new(rule, index, source)?;
        Ok(Self { query, plans: Vec::new(), chosen: Vec::new(), seen: 0 })
    }

    /// Chooses the plans that find the matches with a tuple newer than `seen`, and asks the index
    /// for their keys.
    pub fn choose(&mut self, index: &mut Index, seen: Epoch) {
        self.chosen.clear();
        self.seen = seen;
        let atoms = &self.query.atoms;
        let mut new = 0;
        for (place, atom) in atoms.iter().enumerate() {
            let relation = &index.relations[atom.relation];
            if relation.tuples.len == 0 {
                return self.chosen.clear();
            }
            let count = relation.tuples.len - relation.first_after(seen);
            self.chosen.extend((count > 0).then_some(place));
            new += count;
        }
        let top = index.relations[atoms[self.query.top].relation].tuples.len;
        let is_mostly_new = new * TUPLES_PER_NEW_TUPLE > top * atoms.len();
        if new > 0 && (seen == 0 || is_mostly_new || atoms.len() > MAX_ATOMS_TO_START_FROM_EACH) {
            self.chosen.clear();
            self.chosen.push(atoms.len());
        }
        self.plans.resize_with(atoms.len() + 1, || None);
        for &place in &self.chosen {
            let start = (place < atoms.len()).then_some(place);
            let plan =
                self.plans[place].get_or_insert_with(|| Planner::plan(&self.query, start, index));
            for step in &plan.steps {
                if let Items::Tuples { relation, key: Some((key, _)), .. } = step.items {
                    index.relations[relation].keys[key].is_wanted = true;
                }
            }
        }
    }

    /// The chosen searches. The index's keys must be up to date.
    pub fn searches<'a>(&'a self, index: &'a Index) -> impl Iterator<Item = Search<'a>> {
        let plans = self.chosen.iter().filter_map(|&place| self.plans[place].as_ref());
        plans.map(|plan| Search::new(plan, index, self.seen))
    }
}

/// What is left to plan.
#[derive(Clone, Copy)]
enum Goal {
    Atom(usize),
    /// A child of a commutative atom whose tuple has been loaded.
    Child {
        atom: usize,
        variable: usize,
    },
}

/// How few items a loop is likely to have. The best comes last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Narrowness {
    FreeChild,
    Scan,
    ByChild,
    JoiningChild,
    Unique,
    ByClass,
    ByClassAndChild,
    Filter,
}

struct Planner<'a> {
    query: &'a Query,
    plan: Plan,
    goals: Vec<Goal>,
    /// The register that holds each variable.
    registers: Vec<Option<u32>>,
    /// For each commutative atom that is loaded, its children's registers and its last taken set.
    loaded: Vec<(Range<usize>, Option<usize>)>,
}

impl<'a> Planner<'a> {
    /// With `new_atom`, that atom takes new tuples and those before it old ones, so that each new
    /// match is found by one plan. Without, every match is tried and the old ones are left out.
    fn plan(query: &'a Query, new_atom: Option<usize>, index: &mut Index) -> Plan {
        let (atoms, first) = (query.atoms.len(), new_atom.unwrap_or(query.top));
        let mut planner = Self {
            query,
            plan: Plan { steps: Vec::with_capacity(atoms), ..Plan::default() },
            goals: (0..atoms).filter(|&atom| atom != first).map(Goal::Atom).collect(),
            registers: vec![None; query.num_variables],
            loaded: Vec::new(),
        };
        planner.plan.operands.reserve(8 * atoms);
        let mut atoms_left = atoms;
        let mut goal = Some(Goal::Atom(first));
        while let Some(next) = goal {
            match next {
                Goal::Atom(atom) => {
                    atoms_left -= 1;
                    let age = match new_atom {
                        Some(new) if atom == new => Age::New,
                        Some(new) if atom < new => Age::Old,
                        Some(_) => Age::Any,
                        None if atoms_left == 0 => Age::NewUnlessFound,
                        None => Age::Noted,
                    };
                    planner.add_atom(atom, age, index);
                }
                Goal::Child { atom, variable } => planner.add_child(atom, variable),
            }
            let places = 0..planner.goals.len();
            let best = places.max_by_key(|&place| planner.narrowness(planner.goals[place]));
            goal = best.map(|place| planner.goals.remove(place));
        }
        let Self { mut plan, registers, .. } = planner;
        let start = plan.operands.len();
        plan.operands.extend(query.outputs.iter().filter_map(|&variable| registers[variable]));
        plan.outputs = start..plan.operands.len();
        plan.num_registers += PADDED_WIDTH;
        plan
    }

    fn is_bound(&self, variable: usize) -> bool {
        self.registers[variable].is_some()
    }

    fn narrowness(&self, goal: Goal) -> Narrowness {
        let atom = match goal {
            Goal::Atom(atom) => atom,
            Goal::Child { variable, .. } if self.is_bound(variable) => return Narrowness::Filter,
            Goal::Child { variable, .. } => {
                let uses = |goal: &&Goal| match **goal {
                    Goal::Atom(atom) => self.query.variables(atom).contains(&variable),
                    Goal::Child { variable: other, .. } => other == variable,
                };
                let joins = self.goals.iter().filter(uses).nth(1).is_some();
                return if joins { Narrowness::JoiningChild } else { Narrowness::FreeChild };
            }
        };
        let variables = self.query.variables(atom);
        let bound = variables[1..].iter().filter(|&&child| self.is_bound(child)).count();
        match (self.is_bound(variables[0]), bound) {
            (true, _) if bound + 1 == variables.len() => Narrowness::Filter,
            (true, 0) => Narrowness::ByClass,
            (true, _) => Narrowness::ByClassAndChild,
            _ if self.query.atoms[atom].schema.layout == Layout::Classes => Narrowness::Scan,
            _ if bound + 1 == variables.len() => Narrowness::Unique,
            (false, 0) => Narrowness::Scan,
            (false, _) => Narrowness::ByChild,
        }
    }

    fn add_atom(&mut self, atom: usize, age: Age, index: &mut Index) {
        let (variables, found) = (self.query.variables(atom), &self.query.atoms[atom]);
        let (relation, width) = (found.relation, variables.len());
        if found.schema.layout != Layout::Sorted {
            return self.add_tuples(relation, variables, width, age, index);
        }
        let (class, children) = (variables[0], &variables[1..]);
        if !self.is_bound(class)
            && let Some(&child) = children.iter().find(|&&child| self.is_bound(child))
        {
            self.add_tuples(relation + 1, &[class, child], 2, Age::Any, index);
        }
        self.add_tuples(relation, &[class], width, age, index);
        let end = self.plan.num_registers;
        self.loaded.resize(self.query.atoms.len(), (0..0, None));
        self.loaded[atom].0 = end - children.len()..end;
        self.goals.extend(children.iter().map(|&variable| Goal::Child { atom, variable }));
    }

    /// Adds a loop over tuples of `width` columns, the first of which hold `variables`.
    fn add_tuples(
        &mut self,
        place: usize,
        variables: &[usize],
        width: usize,
        age: Age,
        index: &mut Index,
    ) {
        let relation = &mut index.relations[place];
        let registers = &self.registers;
        let bound = (0..variables.len()).filter(|&column| registers[variables[column]].is_some());
        // The children decide the row. Short of that, two columns narrow it enough.
        let has_children = relation.schema.layout != Layout::Classes
            && variables.len() == 1 + relation.schema.arity
            && variables[1..].iter().all(|&child| registers[child].is_some());
        let skipped = usize::from(has_children && registers[variables[0]].is_some());
        let columns = bound.skip(skipped).take(if has_children { width } else { 2 });
        let operands = &mut self.plan.operands;
        let start = operands.len();
        operands.extend(columns.clone().filter_map(|column| registers[variables[column]]));
        let key =
            (start < operands.len()).then(|| (relation.key_for(columns), start..operands.len()));
        self.add_step(Items::Tuples { relation: place, age, key }, variables, width);
    }

    fn add_child(&mut self, atom: usize, variable: usize) {
        let (children, taken) = self.loaded[atom].clone();
        self.loaded[atom].1 = Some(self.plan.num_registers + 1);
        self.add_step(Items::Children { children, taken }, &[variable], 2);
    }

    fn add_step(&mut self, items: Items, variables: &[usize], width: usize) {
        let (target, start) = (self.plan.num_registers, self.plan.operands.len());
        for (register, &variable) in (target as u32..).zip(variables) {
            match self.registers[variable] {
                Some(earlier) => self.plan.operands.extend([register, earlier]),
                None => self.registers[variable] = Some(register),
            }
        }
        self.plan.num_registers += width;
        self.plan.steps.push(Step { items, target, checks: start..self.plan.operands.len() });
    }
}
