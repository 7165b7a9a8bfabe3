//! Orders a query's atoms, greedily: next comes whichever should leave the fewest partial matches.
//!
//! The estimate is a guess from which of an atom's variables are bound, unless there is a sample.
//! Then the atoms are measured in the order of their guesses, until no guess beats a measurement.

use super::plan::Plan;
use super::query::{Query, Start};
use super::sample::{Sample, Subject};
use crate::table::{Index, Layout};
use crate::tuning::{FAN_OUT_TO_INTERSECT, MAX_SAMPLED_STARTS, SAMPLE_ROWS, SAMPLE_STEP_COST};
use crate::{EGraph, Result};

/// One stage of a search.
#[derive(Clone, Copy)]
pub(super) enum Move {
    Atom(usize),
    /// One child of a commutative atom of more than two, whose tuple has been found.
    Child {
        atom: usize,
        variable: usize,
    },
    Condition(usize),
    /// Binds the one child that two atoms lack, each time from the atom that has fewer tuples
    /// for it. Without this, every order of a triangle is quadratic on some input.
    Intersect {
        atoms: [usize; 2],
        variable: usize,
    },
}

/// Guesses at how many tuples one partial match finds.
mod guess {
    pub const ALL_BOUND: f64 = 0.1;
    pub const BY_CHILDREN: f64 = 0.7;
    pub const BY_CLASS_AND_CHILD: f64 = 0.6;
    pub const BY_CLASS: f64 = 1.0;
    pub const JOINING_CHILD: f64 = 1.5;
    /// By a child that a subpattern matched.
    pub const BY_SUBPATTERN: f64 = 2.0;
    /// By a child that is a bare variable, which is often a much used class.
    pub const BY_VARIABLE: f64 = 3.0;
    /// A leaf that nothing has led to yet. Going on from its parents, often many, is a last resort.
    pub const LEAF: f64 = 4.0;
    pub const SCAN: f64 = 1e3;
    pub const FREE_CHILD: f64 = 1e12;
}

struct Orderer<'a> {
    query: &'a Query,
    layouts: &'a [Layout],
    is_bound: Vec<bool>,
    /// Whether each variable is some atom's class.
    is_class: Vec<bool>,
    /// The atoms and children that are left, each with its guess.
    goals: Vec<(Move, f64)>,
    conditions: Vec<usize>,
    moves: Vec<Move>,
}

pub(super) fn layouts(relations: &[u32], index: &Index) -> Vec<Layout> {
    relations.iter().map(|&relation| index.relations[relation as usize].schema.layout).collect()
}

/// The cheapest plan that samples show, with its start and its cost. It starts from the new tuples
/// of `new_atom`, or without one tries every match.
pub(super) fn best_plan(
    subject: Subject,
    new_atom: Option<usize>,
    graph: &mut EGraph,
) -> Result<(Plan, Start, f64)> {
    let (query, layouts) = (subject.query, layouts(subject.relations, graph.index()));
    let sizes = Vec::from_iter(
        subject.relations.iter().map(|&r| graph.index().relations[r as usize].tuples.len),
    );
    let starts: Vec<Start> = new_atom.map(|atom| vec![Start::New(atom)]).unwrap_or_else(|| {
        let mut atoms: Vec<usize> =
            (0..query.atoms.len()).rev().filter(|&a| a != query.top).collect();
        atoms.sort_by_key(|&atom| sizes[atom]);
        let atoms = [query.top].into_iter().chain(atoms).take(MAX_SAMPLED_STARTS).map(Start::All);
        query.has_fixed_key().then_some(Start::Fixed).into_iter().chain(atoms).collect()
    });
    let (mut best, mut work, mut size) = ((Vec::new(), starts[0], f64::INFINITY), 0, SAMPLE_ROWS);
    loop {
        let mut has_starved = false;
        best.2 = f64::INFINITY;
        for &start in &starts {
            // Estimates are rough, and each change of plan may need other keys.
            let to_beat = best.2 * 0.7;
            if SAMPLE_STEP_COST * work as f64 > to_beat {
                break;
            } else if start.atom().is_some_and(|atom| sizes[atom] as f64 > to_beat) {
                continue;
            }
            let mut sample = Sample::new(subject, graph, start, size);
            let moves = order(query, &layouts, start, Some(&mut sample))?;
            work += sample.work;
            if best.2.is_infinite() || sample.cost < to_beat {
                (best, has_starved) = ((moves, start, sample.cost), sample.has_starved);
            }
        }
        // A larger sample is worth its work only beside a search that costs much more.
        if !has_starved || query.atoms.len() < 4 || 4.0 * SAMPLE_STEP_COST * work as f64 > best.2 {
            return Ok((Plan::new(query, &layouts, best.1, &best.0), best.1, best.2));
        }
        size *= 8;
    }
}

pub(super) fn order(
    query: &Query,
    layouts: &[Layout],
    start: Start,
    mut sample: Option<&mut Sample>,
) -> Result<Vec<Move>> {
    let atoms = 0..query.atoms.len();
    let mut this = Orderer {
        query,
        layouts,
        is_bound: vec![false; query.num_variables],
        is_class: vec![false; query.num_variables],
        goals: atoms.clone().map(|atom| (Move::Atom(atom), f64::NAN)).collect(),
        conditions: (0..query.conditions.len()).collect(),
        moves: Vec::with_capacity(atoms.len() + query.conditions.len()),
    };
    atoms.for_each(|atom| this.is_class[query.variables(atom)[0]] = true);
    query.fixed.iter().for_each(|&(variable, _)| this.is_bound[variable] = true);
    // Variables fall in 64 groups, so that only the goals that may have one are guessed again.
    let mask = |variables: &[usize]| variables.iter().fold(0u64, |mask, v| mask | 1 << (v % 64));
    let masks: Vec<u64> = (0..query.atoms.len()).map(|atom| mask(query.variables(atom))).collect();
    let (mut next, mut newly_bound) = (start.atom(), u64::MAX);
    loop {
        if let Some(place) = next {
            let (goal, _) = this.goals.remove(place);
            this.take(goal, sample.as_deref_mut())?;
            newly_bound |= if let Move::Atom(atom) = goal { masks[atom] } else { u64::MAX };
        }
        if this.take_conditions(sample.as_deref_mut()) {
            newly_bound = u64::MAX;
        }
        for place in 0..this.goals.len() {
            let (goal, _) = this.goals[place];
            if !matches!(goal, Move::Atom(atom) if masks[atom] & newly_bound == 0) {
                this.goals[place].1 = this.guess(goal, sample.as_deref());
            }
        }
        newly_bound = 0;
        next = match &mut sample {
            Some(sample) if !sample.is_empty() => this.best_measured(sample)?,
            _ => this.best_guessed(),
        };
        if next.is_none() {
            return Ok(this.moves);
        }
    }
}

impl Orderer<'_> {
    /// Of equal guesses, the last. In a pattern, that is the one nearest to the top.
    fn best_guessed(&self) -> Option<usize> {
        (0..self.goals.len()).rev().min_by(|&a, &b| self.goals[a].1.total_cmp(&self.goals[b].1))
    }

    fn best_measured(&mut self, sample: &mut Sample) -> Result<Option<usize>> {
        let mut places: Vec<usize> = (0..self.goals.len()).rev().collect();
        places.sort_by(|&a, &b| self.goals[a].1.total_cmp(&self.goals[b].1));
        let mut best: Option<(usize, f64)> = None;
        for place in places {
            let (Move::Atom(atom), guess) = self.goals[place] else { continue };
            let least = best.map_or(f64::INFINITY, |(_, score)| score);
            if guess >= least {
                break;
            }
            let key_cost = sample.key_cost(atom, &self.is_bound);
            if guess + key_cost < least {
                let score = sample.measure(atom, &self.is_bound)? + key_cost;
                best = if score < least { Some((place, score)) } else { best };
            }
        }
        let Some((place, score)) = best else { return Ok(None) };
        if let Move::Atom(atom) = self.goals[place].0
            && let Some(variable) = self.lone_unbound_child(atom)
            && (score > FAN_OUT_TO_INTERSECT || !self.is_bound[self.query.variables(atom)[0]])
            && let Some(other) = self.goals.iter().find_map(|&(goal, _)| match goal {
                Move::Atom(other) if other != atom => {
                    (self.lone_unbound_child(other) == Some(variable)).then_some(other)
                }
                _ => None,
            })
        {
            self.moves.push(Move::Intersect { atoms: [atom, other], variable });
        }
        Ok(Some(place))
    }

    /// The atom's only unbound child, if it has a bound variable to be looked up by.
    fn lone_unbound_child(&self, atom: usize) -> Option<usize> {
        let mut unbound = self.query.variables(atom)[1..].iter().filter(|&&v| !self.is_bound[v]);
        let mut key = self.query.key_columns(atom, self.layouts[atom], |v| self.is_bound[v]);
        unbound.next().copied().filter(|_| unbound.next().is_none() && key.next().is_some())
    }

    fn take(&mut self, goal: Move, sample: Option<&mut Sample>) -> Result<()> {
        self.moves.push(goal);
        match goal {
            Move::Atom(atom) if self.layouts[atom] == Layout::Sorted => {
                let variables = self.query.variables(atom);
                self.is_bound[variables[0]] = true;
                let children =
                    variables[1..].iter().map(|&variable| Move::Child { atom, variable });
                self.goals.extend(children.map(|child| (child, f64::NAN)));
            }
            Move::Atom(atom) => {
                sample.map_or(Ok(()), |sample| sample.extend(atom, &self.is_bound))?;
                self.query.variables(atom).iter().for_each(|&v| self.is_bound[v] = true);
            }
            Move::Child { variable, .. } => self.is_bound[variable] = true,
            _ => {}
        }
        Ok(())
    }

    /// Takes each condition whose arguments are bound, and says whether any bound a variable.
    fn take_conditions(&mut self, mut sample: Option<&mut Sample>) -> bool {
        let mut has_bound = false;
        while let Some(place) = self.conditions.iter().position(|&condition| {
            self.query.conditions[condition].arguments.iter().all(|&v| self.is_bound[v])
        }) {
            let condition = self.conditions.remove(place);
            self.moves.push(Move::Condition(condition));
            let condition = &self.query.conditions[condition];
            let is_new =
                condition.result.is_some_and(|v| !std::mem::replace(&mut self.is_bound[v], true));
            sample.iter_mut().for_each(|sample| sample.test(condition, is_new));
            has_bound |= is_new;
        }
        has_bound
    }

    fn guess(&self, goal: Move, sample: Option<&Sample>) -> f64 {
        let atom = match goal {
            Move::Atom(atom) => atom,
            Move::Child { variable, .. } if self.is_bound[variable] => return guess::ALL_BOUND,
            Move::Child { variable, .. } => {
                let uses = self.query.variables.iter().filter(|&&v| v == variable).count();
                return if uses > 1 { guess::JOINING_CHILD } else { guess::FREE_CHILD };
            }
            _ => return 0.0,
        };
        let (class, children) = self.query.variables(atom).split_at(1);
        let bound = children.iter().filter(|&&child| self.is_bound[child]).count();
        let is_table = self.layouts[atom] == Layout::Table;
        let has_class = self.is_bound[class[0]] && !(is_table && self.query.is_fixed(class[0]));
        let size = sample.map(|sample| sample.size_of(atom) as f64);
        let guess = match (has_class, bound) {
            _ if bound == children.len() && self.is_bound[class[0]] => guess::ALL_BOUND,
            (true, 0) => guess::BY_CLASS,
            (true, _) => guess::BY_CLASS_AND_CHILD,
            (false, 0) if children.is_empty() && self.layouts[atom] != Layout::Classes => {
                guess::LEAF
            }
            (false, 0) => return size.unwrap_or(guess::SCAN),
            _ if bound == children.len() => guess::BY_CHILDREN,
            _ if children.iter().any(|&v| self.is_bound[v] && self.is_class[v]) => {
                guess::BY_SUBPATTERN
            }
            _ => guess::BY_VARIABLE,
        };
        size.map_or(guess, |size| guess.min(size))
    }
}
