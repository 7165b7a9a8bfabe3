//! A few partial matches, carried through the atoms as they are ordered, to measure fan-out.

use super::query::{Query, Start};
use crate::Result;
use crate::table::{Epoch, Index, Relation, STRUCK, digest};
use crate::tuning::{KEY_COST_PER_TUPLE, SAMPLE_ROWS, SAMPLE_WALK};

pub(super) struct Sample<'a> {
    query: &'a Query,
    index: &'a mut Index,
    /// Each atom's relation.
    relations: &'a [u32],
    start: Start,
    seen: Epoch,
    /// A value for each of the query's variables, row after row.
    rows: Vec<u32>,
    /// How many partial matches those stand for.
    weight: f64,
    /// What the last look-up found: a row, and the place of a tuple that extends it.
    found: Vec<[u32; 2]>,
    /// An estimate of the tuples that a search visits in the atoms so far, keys' upkeep included.
    pub cost: f64,
    /// The tuples that the sample itself has visited.
    pub work: usize,
}

impl<'a> Sample<'a> {
    pub fn new(
        query: &'a Query,
        index: &'a mut Index,
        relations: &'a [u32],
        fixed: &[u32],
        (start, seen): (Start, Epoch),
    ) -> Self {
        let mut rows = vec![0; query.num_variables];
        query.fixed.iter().zip(fixed).for_each(|(&(variable, _), &class)| rows[variable] = class);
        let found = Vec::new();
        Self { query, index, relations, start, seen, rows, weight: 1.0, found, cost: 0.0, work: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Leaves the rest of the order to guesses.
    pub fn give_up(&mut self) {
        self.rows.clear();
    }

    fn relation(&self, atom: usize) -> &Relation {
        &self.index.relations[self.relations[atom] as usize]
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
        // A sample that dies out shows only that few partial matches go on.
        self.weight *= kept.max(0.5 * width as f64 / self.rows.len() as f64);
        let mut rows = Vec::with_capacity(SAMPLE_ROWS * width);
        for [row, place] in spread(self.found.len(), SAMPLE_ROWS).map(|at| self.found[at]) {
            let start = rows.len();
            rows.extend_from_slice(&self.rows[row as usize * width..][..width]);
            let tuple = self.relation(atom).tuples.get(place as usize);
            self.query.variables(atom).iter().zip(tuple).for_each(|(&v, &id)| rows[start + v] = id);
        }
        self.rows = rows;
        Ok(())
    }

    /// Fills `found`, and estimates the tuples that a partial match visits and those that it keeps.
    fn look_up(&mut self, atom: usize, is_bound: &[bool]) -> Result<[f64; 2]> {
        let columns = self.key_columns(atom, is_bound);
        let relation = &mut self.index.relations[self.relations[atom] as usize];
        let key = (!columns.is_empty()).then(|| relation.key_for(columns.iter().copied()));
        key.map_or(Ok(()), |key| relation.update_key(key))?;
        let (variables, tuples) = (self.query.variables(atom), &relation.tuples);
        let first =
            if self.start == Start::New(atom) { relation.first_after(self.seen) } else { 0 };
        let rows = self.rows.chunks_exact(self.query.num_variables);
        let (count, mut visited, mut kept) = (rows.len(), 0.0, 0.0);
        let most = (SAMPLE_WALK * SAMPLE_ROWS / count / 4).max(SAMPLE_WALK);
        self.found.clear();
        for (number, row) in (0..).zip(rows) {
            let (before, mut steps) = (self.found.len(), 0);
            let visit = |place: usize| {
                let (tuple, mut columns) = (tuples.get(place), variables.iter().enumerate());
                let fits = |(column, &variable): (usize, &usize)| match is_bound[variable] {
                    true => row[variable] == tuple[column],
                    false => {
                        (0..column).all(|c| variables[c] != variable || tuple[c] == tuple[column])
                    }
                };
                if tuple[0] != STRUCK && columns.all(fits) {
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
                spread(len, 4 * SAMPLE_ROWS).map(|place| first + place).for_each(visit);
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
