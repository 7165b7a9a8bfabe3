//! A few partial matches, carried through the atoms as they are ordered, to measure fan-out.

use super::query::{Condition, Query, Start};
use crate::table::{Epoch, Relation, STRUCK, digest};
use crate::tuning::{KEY_COST_PER_TUPLE, SAMPLE_WALK};
use crate::{Access, ClassId, EGraph, Result};

/// A query in one graph, and the matches of it that are wanted.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub query: &'a Query,
    /// Each atom's relation.
    pub relations: &'a [u32],
    pub fixed: &'a [u32],
    pub seen: Epoch,
    /// Whether its conditions may be run for the sake of a sample. A user's functions may not.
    pub runs_conditions: bool,
}

pub(super) struct Sample<'a> {
    subject: Subject<'a>,
    query: &'a Query,
    graph: &'a mut EGraph,
    start: Start,
    /// The most partial matches that it holds.
    size: usize,
    /// A value for each of the query's variables, row after row.
    rows: Vec<u32>,
    /// How many partial matches those stand for.
    weight: f64,
    /// What the last look-up found: a row, and the place of a tuple that extends it.
    found: Vec<[u32; 2]>,
    /// What it checked: each column with its bound variable, or with an earlier column.
    bound: Vec<[usize; 2]>,
    repeats: Vec<[usize; 2]>,
    /// An estimate of the tuples that a search visits in the atoms so far, keys' upkeep included.
    pub cost: f64,
    /// The tuples that the sample itself has visited.
    pub work: usize,
    /// Whether an atom was placed by too few rows to go by, when a larger sample would have more.
    pub has_starved: bool,
}

impl<'a> Sample<'a> {
    pub fn new(subject: Subject<'a>, graph: &'a mut EGraph, start: Start, size: usize) -> Self {
        let (query, mut rows) = (subject.query, vec![0; subject.query.num_variables]);
        query
            .fixed
            .iter()
            .zip(subject.fixed)
            .for_each(|(&(variable, _), &class)| rows[variable] = class);
        let (found, bound, repeats, cost, work, has_starved) = Default::default();
        Self {
            subject,
            query,
            graph,
            start,
            size,
            rows,
            weight: 1.0,
            found,
            bound,
            repeats,
            cost,
            work,
            has_starved,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn len(&self) -> usize {
        self.rows.len() / self.query.num_variables
    }

    /// Takes `rows` in place of its own, of which each left `share` partial matches on average.
    fn narrow(&mut self, rows: Vec<u32>, share: f64) {
        let (before, is_whole) = (self.len() as f64, self.weight < self.len() as f64 + 0.5);
        // A part that dies out shows only that few partial matches go on.
        self.weight *= if is_whole { share } else { share.max(0.5 / before) };
        self.rows = rows;
        self.has_starved |= !is_whole && self.len() < 4;
    }

    /// Keeps the rows that pass a condition, and gives them its result if that `is_new`.
    pub fn test(&mut self, Condition { expression, arguments, result }: &Condition, is_new: bool) {
        if !self.subject.runs_conditions && is_new {
            self.rows.clear(); // The rest of the order is left to guesses.
        }
        if !self.subject.runs_conditions || self.is_empty() {
            return;
        }
        let mut kept = Vec::with_capacity(self.rows.len());
        for row in self.rows.chunks_exact_mut(self.query.num_variables) {
            let classes = Vec::from_iter(arguments.iter().map(|&variable| ClassId(row[variable])));
            let Ok(Some(value)) = expression.evaluate(&mut Access::Read(self.graph), &classes)
            else {
                continue;
            };
            let passes = result.map_or(value.truth() == Ok(true), |result| {
                let class = self.graph.find_leaf(&value).ok().flatten();
                row[result] = class.filter(|_| is_new).map_or(row[result], |class| class.0);
                class == Some(ClassId(row[result]))
            });
            kept.extend_from_slice(if passes { row } else { &[] });
        }
        let share = kept.len() as f64 / self.rows.len() as f64;
        self.narrow(kept, share);
    }

    fn relation(&self, atom: usize) -> &Relation {
        &self.graph.index().relations[self.subject.relations[atom] as usize]
    }

    pub fn size_of(&self, atom: usize) -> usize {
        self.relation(atom).live()
    }

    fn key_columns(&self, atom: usize, is_bound: &[bool]) -> Vec<usize> {
        if self.start.atom() == Some(atom) {
            return Vec::new();
        }
        self.query.key_columns(atom, self.relation(atom).schema.layout, |v| is_bound[v]).collect()
    }

    /// This rule's share of bringing the atom's key up to date, for each partial match.
    pub fn key_cost(&self, atom: usize, is_bound: &[bool]) -> f64 {
        let (relation, columns) = (self.relation(atom), self.key_columns(atom, is_bound));
        // The unique key is kept up in any case.
        if columns.is_empty() || columns.iter().copied().eq(relation.schema.unique_columns()) {
            return 0.0;
        }
        let key = relation.find_key(columns.into_iter());
        let unlisted = key.map_or(relation.tuples.len, |key| relation.unlisted_in(key));
        KEY_COST_PER_TUPLE * unlisted as f64 / relation.users.max(1) as f64 / self.weight.max(1.0)
    }

    /// How many partial matches the atom would make of each, with a part of the tuples visited.
    pub fn measure(&mut self, atom: usize, is_bound: &[bool]) -> Result<f64> {
        self.look_up(atom, is_bound).map(|[visited, kept]| kept + (visited - kept) / 4.0)
    }

    /// Joins the sample with the atom.
    pub fn extend(&mut self, atom: usize, is_bound: &[bool]) -> Result<()> {
        self.cost += self.weight * self.key_cost(atom, is_bound);
        if self.is_empty() {
            self.cost += self.weight;
            return Ok(());
        }
        let (width, [visited, kept]) = (self.query.num_variables, self.look_up(atom, is_bound)?);
        self.cost += self.weight * (1.0 + visited);
        let mut rows = Vec::with_capacity(self.size * width);
        for [row, place] in spread(self.found.len(), self.size).map(|at| self.found[at]) {
            let start = rows.len();
            rows.extend_from_slice(&self.rows[row as usize * width..][..width]);
            let tuple = self.relation(atom).tuples.get(place as usize);
            self.query.variables(atom).iter().zip(tuple).for_each(|(&v, &id)| rows[start + v] = id);
        }
        self.narrow(rows, kept);
        Ok(())
    }

    /// Fills `found`, and estimates the tuples that a partial match visits and those that it keeps.
    fn look_up(&mut self, atom: usize, is_bound: &[bool]) -> Result<[f64; 2]> {
        let columns = self.key_columns(atom, is_bound);
        let relation = &mut self.graph.index_mut().relations[self.subject.relations[atom] as usize];
        let key = (!columns.is_empty()).then(|| relation.key_for(columns.iter().copied()));
        key.map_or(Ok(()), |key| relation.update_key(key))?;
        let (variables, tuples) = (self.query.variables(atom), &relation.tuples);
        let first = if self.start == Start::New(atom) {
            relation.first_after(self.subject.seen)
        } else {
            0
        };
        let rows = self.rows.chunks_exact(self.query.num_variables);
        let (count, mut visited, mut kept) = (rows.len(), 0.0, 0.0);
        let most = (4 * self.size / count).max(SAMPLE_WALK);
        self.found.clear();
        self.bound.clear();
        self.repeats.clear();
        for (column, &variable) in variables.iter().enumerate() {
            if is_bound[variable] {
                self.bound.push([column, variable]);
            } else if let Some(first) = variables[..column].iter().position(|&v| v == variable) {
                self.repeats.push([column, first]);
            }
        }
        for (number, row) in (0..).zip(rows) {
            let (before, mut steps) = (self.found.len(), 0);
            let visit = |place: usize| {
                let tuple = tuples.get(place);
                if tuple[0] != STRUCK
                    && self.bound.iter().all(|&[column, variable]| tuple[column] == row[variable])
                    && self.repeats.iter().all(|&[column, first]| tuple[column] == tuple[first])
                {
                    self.found.push([number, place as u32]);
                }
                steps += 1;
            };
            let scale = if let Some(key) = key {
                let digest = digest(columns.iter().map(|&column| row[variables[column]]));
                let mut chain = relation.keys[key].chains.items(digest);
                chain.by_ref().take(most).for_each(visit);
                // A chain runs from the newest tuple down, so where it has got to shows its length.
                chain.next().map_or(1.0, |place| tuples.len as f64 / (tuples.len - place) as f64)
            } else {
                let len = tuples.len - first;
                spread(len, most).map(|place| first + place).for_each(visit);
                len as f64 / steps.max(1) as f64
            };
            visited += scale * steps as f64;
            kept += scale * (self.found.len() - before) as f64;
            self.work += 1 + steps;
        }
        Ok([visited, kept].map(|total| total / count as f64))
    }
}

/// At most `most` numbers below `len`, one from each equal stretch. Their places in the stretches
/// vary, since regular input would otherwise show only one of its kinds.
fn spread(len: usize, most: usize) -> impl Iterator<Item = usize> {
    let count = len.min(most);
    (0..count).map(move |index| {
        let [start, end] = [index, index + 1].map(|index| index * len / count);
        start + digest([index as u32 + 1, 0]) as usize % (end - start)
    })
}
