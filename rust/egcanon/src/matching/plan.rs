//! Turns an order into steps. A step extends each partial match by some tuples, and passes on the
//! variables that are still needed, a column each.

use std::ops::Range;

use super::order::Move;
use super::query::{Query, Start};
use crate::table::Layout;

/// Which of a relation's tuples a step takes, given those that the rule has seen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Age {
    Any,
    Old,
    New,
    /// New ones, unless this input column says that the partial match has one already.
    NewUnless(u32),
}

/// Where a step finds a word.
#[derive(Clone, Copy, Debug)]
pub(super) enum Word {
    /// In a column of the partial matches.
    Input(u32),
    /// In a column of the tuple.
    Tuple(u32),
    /// Among the classes of the query's fixed variables.
    Fixed(u32),
    /// The item that the step ranges over: a tuple's place, or an intersection's class.
    Item,
    /// Whether the tuple is new, or else the partial match, if this input column says so.
    IsNew(Option<u32>),
    /// The child that a [`Kind::Child`] takes.
    Child,
    /// The set of the children that have been taken, with that one.
    Taken,
    /// One of the step's conditions works it out.
    Computed,
}

/// Some tuples of one atom's relation.
#[derive(Clone, Debug)]
pub(super) struct Probe {
    pub atom: usize,
    /// Whether they are those of the relation's [`Layout::EachChild`] companion.
    pub is_companion: bool,
    /// The key that finds them, as a range of [`Plan::columns`]. Without one, it takes them all.
    pub columns: Range<usize>,
    /// What those columns must hold, as a range of [`Plan::words`].
    pub key: Range<usize>,
}

/// What a step ranges over. Numbers of probes are places in [`Plan::probes`].
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    /// Nothing: it makes the one partial match that a search without a first atom starts from.
    Unit,
    Tuples {
        probe: usize,
        age: Age,
    },
    /// The children of a commutative tuple. The input columns hold the tuple's place, and the
    /// children that are taken, if any are.
    Child {
        probe: usize,
        place: u32,
        taken: Option<u32>,
    },
    /// What a column holds in the tuples of this probe or of the next, whichever has fewer.
    Intersect {
        probe: usize,
        columns: [u32; 2],
    },
}

/// A condition of the query, over the output columns of a step.
#[derive(Debug)]
pub(crate) struct Test {
    pub condition: usize,
    pub arguments: Vec<usize>,
    /// The column of its result, and whether that is to be filled rather than compared.
    pub result: Option<(usize, bool)>,
}

#[derive(Debug)]
pub(super) struct Step {
    pub kind: Kind,
    /// Pairs of [`Plan::words`] that must be equal.
    pub checks: Range<usize>,
    /// The words of its output columns.
    pub outputs: Range<usize>,
    pub tests: Vec<Test>,
}

/// It belongs to no graph, but holds only where the atoms have the layouts that it was made for.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(super) steps: Vec<Step>,
    pub(super) probes: Vec<Probe>,
    pub(super) words: Vec<Word>,
    pub(super) columns: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
struct Variable {
    word: Option<Word>,
    /// The uses that are yet to be planned.
    uses: usize,
}

struct Compiler<'a> {
    query: &'a Query,
    layouts: &'a [Layout],
    plan: Plan,
    /// The query's variables, then for each atom its place and its taken children, then whether
    /// the match is new.
    variables: Vec<Variable>,
    /// The variables that the step at hand may pass on.
    live: Vec<usize>,
    /// The conditions of the step at hand.
    conditions: Vec<usize>,
}

impl Plan {
    pub(super) fn new(query: &Query, layouts: &[Layout], start: Start, moves: &[Move]) -> Self {
        let atoms = query.atoms.len();
        let mut this = Compiler {
            query,
            layouts,
            plan: Self { words: Vec::with_capacity(12 * atoms), ..Self::default() },
            variables: vec![Variable::default(); query.num_variables + 2 * atoms + 1],
            live: Vec::with_capacity(query.num_variables + 1),
            conditions: Vec::new(),
        };
        let in_conditions =
            query.conditions.iter().flat_map(|c| c.arguments.iter().chain(&c.result));
        let uses = query.variables.iter().chain(&query.outputs).chain(in_conditions);
        uses.for_each(|&variable| this.variables[variable].uses += 1);
        for (number, &(variable, _)) in (0..).zip(&query.fixed) {
            this.variables[variable].word = Some(Word::Fixed(number));
        }
        if start == Start::Fixed {
            this.push_step(Kind::Unit, 0);
        }
        let (is_new, mut atoms_left) = (this.variables.len() - 1, atoms);
        for &next in moves {
            if !matches!(next, Move::Condition(_)) && !this.plan.steps.is_empty() {
                this.finish_step(false);
            }
            match next {
                Move::Atom(atom) => {
                    atoms_left -= 1;
                    this.narrow_to_child(atom);
                    let age = match (start, this.input(is_new)) {
                        (Start::New(new), _) if atom == new => Age::New,
                        (Start::New(new), _) => {
                            if atom < new {
                                Age::Old
                            } else {
                                Age::Any
                            }
                        }
                        (_, flag) if atoms_left == 0 => flag.map_or(Age::New, Age::NewUnless),
                        _ => Age::Any,
                    };
                    this.add_atom(atom, age);
                    if !matches!(start, Start::New(_)) {
                        this.bind(is_new, Word::IsNew(this.input(is_new)), atoms_left);
                    }
                }
                Move::Child { atom, variable } => this.add_child(atom, variable),
                Move::Intersect { atoms, variable } => this.add_intersection(atoms, variable),
                Move::Condition(condition) => this.conditions.push(condition),
            }
        }
        this.finish_step(true);
        this.plan
    }
}

impl Compiler<'_> {
    fn is_bound(&self, variable: usize) -> bool {
        self.variables[variable].word.is_some()
    }

    fn input(&self, variable: usize) -> Option<u32> {
        match self.variables[variable].word {
            Some(Word::Input(column)) => Some(column),
            _ => None,
        }
    }

    fn bind(&mut self, variable: usize, word: Word, uses: usize) {
        self.live.extend((!self.is_bound(variable)).then_some(variable));
        self.variables[variable] = Variable { word: Some(word), uses };
    }

    /// Plans one use of a variable, which gives it this word or else is checked against its own.
    fn unify(&mut self, variable: usize, word: Word, needs_check: bool) {
        self.variables[variable].uses -= 1;
        match self.variables[variable].word {
            Some(known) if needs_check => self.plan.words.extend([word, known]),
            Some(_) => {}
            None => self.bind(variable, word, self.variables[variable].uses),
        }
    }

    fn push_step(&mut self, kind: Kind, first_check: usize) {
        let checks = first_check..self.plan.words.len();
        self.plan.steps.push(Step { kind, checks, outputs: 0..0, tests: Vec::new() });
    }

    /// Adds a probe by those `columns` of an atom's tuples, which hold `variables`.
    fn push_probe(&mut self, atom: usize, variables: &[usize], columns: &[usize]) -> usize {
        let Plan { probes, words, columns: all, .. } = &mut self.plan;
        let (first_column, first_word) = (all.len(), words.len());
        all.extend(columns);
        words.extend(columns.iter().filter_map(|&column| self.variables[variables[column]].word));
        let (columns, key) = (first_column..all.len(), first_word..words.len());
        probes.push(Probe { atom, is_companion: false, columns, key });
        probes.len() - 1
    }

    fn add_tuples(&mut self, atom: usize, variables: &[usize], columns: &[usize], age: Age) {
        let probe = self.push_probe(atom, variables, columns);
        let first_check = self.plan.words.len();
        for (column, &variable) in variables.iter().enumerate() {
            // A key of one column is its own digest, so it finds only the tuples that have it.
            self.unify(variable, Word::Tuple(column as u32), columns != [column]);
        }
        self.push_step(Kind::Tuples { probe, age }, first_check);
    }

    /// If all that is known of a commutative atom is a child, adds a step from that to its class.
    fn narrow_to_child(&mut self, atom: usize) {
        let variables = self.query.variables(atom);
        if self.layouts[atom] == Layout::Sorted
            && !self.plan.steps.is_empty()
            && !self.is_bound(variables[0])
            && let Some(&child) = variables[1..].iter().find(|&&child| self.is_bound(child))
        {
            self.variables[variables[0]].uses += 1;
            self.variables[child].uses += 1;
            self.add_tuples(atom, &[variables[0], child], &[1], Age::Any);
            self.plan.probes.last_mut().into_iter().for_each(|probe| probe.is_companion = true);
            self.finish_step(false);
        }
    }

    fn add_atom(&mut self, atom: usize, age: Age) {
        let (variables, layout) = (self.query.variables(atom), self.layouts[atom]);
        // The first step scans, so that lanes can share its tuples out.
        let columns = self.query.key_columns(atom, layout, |variable| self.is_bound(variable));
        let columns: Vec<usize> = columns.filter(|_| !self.plan.steps.is_empty()).collect();
        if layout != Layout::Sorted {
            return self.add_tuples(atom, variables, &columns, age);
        }
        self.add_tuples(atom, &variables[..1], &columns, age);
        self.bind(self.query.num_variables + 2 * atom, Word::Item, variables.len() - 1);
    }

    fn add_child(&mut self, atom: usize, variable: usize) {
        let [place, taken] = [0, 1].map(|offset| self.query.num_variables + 2 * atom + offset);
        let kind = Kind::Child {
            probe: self.push_probe(atom, &[], &[]),
            place: self.input(place).unwrap_or_default(),
            taken: self.input(taken),
        };
        let first_check = self.plan.words.len();
        self.unify(variable, Word::Child, true);
        self.variables[place].uses -= 1;
        self.bind(taken, Word::Taken, self.variables[place].uses);
        self.push_step(kind, first_check);
    }

    /// Each key has all of its atom's other children, so no class is found twice.
    fn add_intersection(&mut self, atoms: [usize; 2], variable: usize) {
        let probe = self.plan.probes.len();
        let columns = atoms.map(|atom| {
            let variables = self.query.variables(atom);
            let is_table = self.layouts[atom] == Layout::Table;
            let first = usize::from(is_table && self.query.is_fixed(variables[0]));
            let key = (first..variables.len()).filter(|&column| self.is_bound(variables[column]));
            self.push_probe(atom, variables, &key.collect::<Vec<_>>());
            variables.iter().rposition(|&child| child == variable).unwrap_or_default() as u32
        });
        self.bind(variable, Word::Item, self.variables[variable].uses);
        self.push_step(Kind::Intersect { probe, columns }, self.plan.words.len());
    }

    /// Gives the last step its conditions, and its outputs, which are the next one's inputs.
    fn finish_step(&mut self, is_last: bool) {
        let mut columns = std::mem::take(&mut self.live);
        columns.retain(|&variable| self.variables[variable].uses > 0);
        if is_last {
            columns.clone_from(&self.query.outputs);
        }
        let mut tests = Vec::new();
        for condition in self.conditions.drain(..) {
            let mut column_of = |variable: usize| {
                self.variables[variable].uses -= 1;
                let is_new = self.variables[variable].word.is_none();
                self.variables[variable].word.get_or_insert(Word::Computed);
                let column =
                    columns.iter().position(|&held| held == variable).unwrap_or_else(|| {
                        columns.push(variable);
                        columns.len() - 1
                    });
                (column, is_new)
            };
            let found = &self.query.conditions[condition];
            let arguments = found.arguments.iter().map(|&variable| column_of(variable).0).collect();
            tests.push(Test { condition, arguments, result: found.result.map(column_of) });
        }
        let start = self.plan.words.len();
        for (column, &variable) in (0..).zip(&columns) {
            let word = &mut self.variables[variable].word;
            self.plan.words.push(word.unwrap_or(Word::Computed));
            if !is_last && !matches!(word, Some(Word::Fixed(_))) {
                *word = Some(Word::Input(column));
            }
        }
        columns.retain(|&variable| self.input(variable).is_some());
        self.live = columns;
        if let Some(step) = self.plan.steps.last_mut() {
            (step.outputs, step.tests) = (start..self.plan.words.len(), tests);
        }
    }
}
