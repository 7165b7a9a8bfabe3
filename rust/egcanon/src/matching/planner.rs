//! Orders a query's atoms into steps. A step extends each partial match by some tuples, and passes
//! on the variables that are still needed, a column each.

use std::ops::Range;

use super::Index;
use super::query::Query;
use super::schema::Layout;

/// Which of a relation's tuples a step takes, given those that the rule has seen.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Age {
    Any,
    Old,
    New,
    /// New ones, unless this input column says that the partial match has one already.
    NewUnless(u32),
}

/// Where a step finds a value.
#[derive(Clone, Copy)]
pub(super) enum Value {
    /// In a column of the partial matches.
    Input(u32),
    /// In a column of the tuple.
    Tuple(u32),
    /// The tuple's place in its relation.
    Place,
    /// Whether the tuple is new, or else the partial match, if this input column says so.
    IsNew(Option<u32>),
    /// The child that a [`Choice`] takes.
    Child,
    /// The set of the children that have been taken, with that one.
    Taken,
}

/// Makes a step range over the children of a commutative tuple, in place of tuples.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    /// The input columns with the tuple's place, and with the children that are taken, if any are.
    pub place: u32,
    pub taken: Option<u32>,
}

/// Its ranges are of [`Plan::values`].
pub(super) struct Step {
    pub relation: usize,
    pub age: Age,
    pub choice: Option<Choice>,
    /// The relation's key that finds the tuples. Without one, it takes them all.
    pub key: Option<usize>,
    pub key_values: Range<usize>,
    /// Pairs that must be equal.
    pub checks: Range<usize>,
    pub outputs: Range<usize>,
}

#[derive(Default)]
pub(super) struct Plan {
    pub steps: Vec<Step>,
    pub values: Vec<Value>,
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
    /// A leaf that nothing has led to yet. Starting from its parents, often many, is a last resort.
    Leaf,
    /// By a child that is one of the rule's variables, which is often a much used class.
    ByVariable,
    /// By a child that a subpattern matched.
    BySubpattern,
    JoiningChild,
    Unique,
    ByClass,
    ByClassAndChild,
    Filter,
}

pub(super) struct Planner<'a> {
    query: &'a Query,
    plan: Plan,
    goals: Vec<Goal>,
    /// The query's variables, then for each atom its place and its taken children, then whether
    /// the match is new.
    variables: Vec<Variable>,
    /// The variables that have a value in the step at hand.
    bound: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
struct Variable {
    value: Option<Value>,
    /// The uses that are yet to be planned.
    uses: usize,
}

impl<'a> Planner<'a> {
    /// With `new_atom`, that atom takes new tuples and those before it old ones, so that each new
    /// match is found by one plan. Without, every match is tried and the old ones are left out.
    pub fn plan(query: &'a Query, new_atom: Option<usize>, index: &mut Index) -> Plan {
        let (atoms, first) = (query.atoms.len(), new_atom.unwrap_or(query.top));
        let mut planner = Self {
            query,
            plan: Plan { steps: Vec::with_capacity(atoms), values: Vec::with_capacity(12 * atoms) },
            goals: (0..atoms).filter(|&atom| atom != first).map(Goal::Atom).collect(),
            variables: vec![Variable::default(); query.num_variables + 2 * atoms + 1],
            bound: Vec::with_capacity(query.num_variables + 1),
        };
        let uses = (0..atoms).flat_map(|atom| query.variables(atom)).chain(&query.outputs);
        uses.for_each(|&variable| planner.variables[variable].uses += 1);
        let is_new = planner.variables.len() - 1;
        let (mut goal, mut atoms_left) = (Some(Goal::Atom(first)), atoms);
        while let Some(next) = goal {
            match next {
                Goal::Atom(atom) => {
                    atoms_left -= 1;
                    planner.narrow_to_child(atom, index);
                    let age = match (new_atom, planner.input(is_new)) {
                        (Some(new), _) if atom == new => Age::New,
                        (Some(new), _) if atom < new => Age::Old,
                        (None, flag) if atoms_left == 0 => flag.map_or(Age::New, Age::NewUnless),
                        _ => Age::Any,
                    };
                    planner.add_atom(atom, age, index);
                    if new_atom.is_none() {
                        planner.bind(is_new, Value::IsNew(planner.input(is_new)), atoms_left);
                    }
                }
                Goal::Child { atom, variable } => planner.add_child(atom, variable),
            }
            planner.finish_step(planner.goals.is_empty());
            let places = 0..planner.goals.len();
            let best = places.max_by_key(|&place| planner.narrowness(planner.goals[place]));
            goal = best.map(|place| planner.goals.remove(place));
        }
        planner.plan
    }

    fn is_bound(&self, variable: usize) -> bool {
        self.variables[variable].value.is_some()
    }

    fn input(&self, variable: usize) -> Option<u32> {
        match self.variables[variable].value {
            Some(Value::Input(column)) => Some(column),
            _ => None,
        }
    }

    fn bind(&mut self, variable: usize, value: Value, uses: usize) {
        self.bound.extend((!self.is_bound(variable)).then_some(variable));
        self.variables[variable] = Variable { value: Some(value), uses };
    }

    fn narrowness(&self, goal: Goal) -> Narrowness {
        let atom = match goal {
            Goal::Atom(atom) => atom,
            Goal::Child { variable, .. } if self.is_bound(variable) => return Narrowness::Filter,
            Goal::Child { variable, .. } => {
                let is_output = variable + 1 < self.query.outputs.len();
                let joins = self.variables[variable].uses > 1 + usize::from(is_output);
                return if joins { Narrowness::JoiningChild } else { Narrowness::FreeChild };
            }
        };
        let variables = self.query.variables(atom);
        let bound = variables[1..].iter().filter(|&&child| self.is_bound(child)).count();
        let is_bound_subpattern =
            |&child: &usize| self.is_bound(child) && child + 1 >= self.query.outputs.len();
        match (self.is_bound(variables[0]), bound) {
            (true, _) if bound + 1 == variables.len() => Narrowness::Filter,
            (true, 0) => Narrowness::ByClass,
            (true, _) => Narrowness::ByClassAndChild,
            _ if self.query.atoms[atom].schema.layout == Layout::Classes => Narrowness::Scan,
            _ if variables.len() == 1 => Narrowness::Leaf,
            _ if bound + 1 == variables.len() => Narrowness::Unique,
            (false, 0) => Narrowness::Scan,
            _ if variables[1..].iter().any(is_bound_subpattern) => Narrowness::BySubpattern,
            _ => Narrowness::ByVariable,
        }
    }

    /// If all that is known of a commutative atom is a child, adds a step from that to its class.
    fn narrow_to_child(&mut self, atom: usize, index: &mut Index) {
        let (variables, found) = (self.query.variables(atom), &self.query.atoms[atom]);
        if found.schema.layout == Layout::Sorted
            && !self.is_bound(variables[0])
            && let Some(&child) = variables[1..].iter().find(|&&child| self.is_bound(child))
        {
            self.variables[variables[0]].uses += 1;
            self.variables[child].uses += 1;
            self.add_tuples(found.relation + 1, &[variables[0], child], Age::Any, index);
            self.finish_step(false);
        }
    }

    fn add_atom(&mut self, atom: usize, age: Age, index: &mut Index) {
        let (variables, found) = (self.query.variables(atom), &self.query.atoms[atom]);
        if found.schema.layout != Layout::Sorted {
            return self.add_tuples(found.relation, variables, age, index);
        }
        self.add_tuples(found.relation, &variables[..1], age, index);
        self.bind(self.query.num_variables + 2 * atom, Value::Place, found.schema.arity);
        self.goals.extend(variables[1..].iter().map(|&variable| Goal::Child { atom, variable }));
    }

    /// Adds a step over tuples whose first columns hold `variables`.
    fn add_tuples(&mut self, relation: usize, variables: &[usize], age: Age, index: &mut Index) {
        let (schema, known) = (index.relations[relation].schema, &self.variables);
        let value = |column: usize| known[variables[column]].value;
        // The children decide the row. Short of that, two columns narrow it enough.
        let has_children = schema.layout != Layout::Classes
            && variables.len() == 1 + schema.arity
            && (1..variables.len()).all(|column| value(column).is_some());
        let columns = (usize::from(has_children)..variables.len())
            .filter(|&column| value(column).is_some())
            .take(if has_children { variables.len() } else { 2 });
        let start = self.plan.values.len();
        self.plan.values.extend(columns.clone().filter_map(value));
        let key_values = start..self.plan.values.len();
        // A key of one column finds only the tuples that have it.
        let exact = columns.clone().next().filter(|_| key_values.len() == 1);
        let key = (!key_values.is_empty()).then(|| index.relations[relation].key_for(columns));
        for (column, &variable) in variables.iter().enumerate() {
            self.unify(variable, Value::Tuple(column as u32), exact != Some(column));
        }
        self.push_step(relation, age, None, key, key_values);
    }

    fn add_child(&mut self, atom: usize, variable: usize) {
        let [place, taken] = [0, 1].map(|offset| self.query.num_variables + 2 * atom + offset);
        let choice = self.input(place).map(|place| Choice { place, taken: self.input(taken) });
        let start = self.plan.values.len();
        self.unify(variable, Value::Child, true);
        self.variables[place].uses -= 1;
        self.bind(taken, Value::Taken, self.variables[place].uses);
        self.push_step(self.query.atoms[atom].relation, Age::Any, choice, None, start..start);
    }

    /// Plans one use of a variable, which gives it this value or else is checked against its own.
    fn unify(&mut self, variable: usize, value: Value, needs_check: bool) {
        self.variables[variable].uses -= 1;
        match self.variables[variable].value {
            Some(known) if needs_check => self.plan.values.extend([value, known]),
            Some(_) => {}
            None => self.bind(variable, value, self.variables[variable].uses),
        }
    }

    fn push_step(
        &mut self,
        relation: usize,
        age: Age,
        choice: Option<Choice>,
        key: Option<usize>,
        key_values: Range<usize>,
    ) {
        let checks = key_values.end..self.plan.values.len();
        self.plan.steps.push(Step {
            relation,
            age,
            choice,
            key,
            key_values,
            checks,
            outputs: 0..0,
        });
    }

    /// Gives the last step its outputs, which are the next one's inputs.
    fn finish_step(&mut self, is_last: bool) {
        let (variables, start) = (&mut self.variables, self.plan.values.len());
        self.bound.retain(|&variable| variables[variable].uses > 0);
        let outputs = if is_last { &self.query.outputs } else { &self.bound };
        self.plan.values.extend(outputs.iter().filter_map(|&variable| variables[variable].value));
        for (column, &variable) in (0..).zip(&self.bound) {
            variables[variable].value = Some(Value::Input(column));
        }
        let outputs = start..self.plan.values.len();
        self.plan.steps.last_mut().into_iter().for_each(|step| step.outputs = outputs.clone());
    }
}
