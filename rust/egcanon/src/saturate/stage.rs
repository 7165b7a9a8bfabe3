//! Works out what a group of matches would change, without changing the graph.
//!
//! A right side goes through a node at a time for the whole group, in loops that each start the
//! cache misses which the next one needs. Most matches turn out to change nothing, and end here.

use crate::congruence::{Lookup, NewRow, Staging};
use crate::ids::{Id, Leader, Row};
use crate::matching::{MatchList, Pattern, PatternNode, Rule};
use crate::support::short_list::ShortList;
use crate::tuning::{BATCH, MAX_STAGED_NODES};
use crate::{EGraph, Result, memory};

/// A class for each match of a group: a leader, a staged row, or NONE if the match is deferred.
type Column = [Leader; BATCH];

/// A match whose right side is in another class than its left.
pub(super) struct Union {
    pub classes: [Leader; 2],
    pub rule: u32,
    /// Whether it has been counted as a change already, for adding a row.
    pub is_counted: bool,
    /// Where it starts in [`Stager::uniting`], if proofs are being recorded.
    pub start: usize,
}

/// What one lane's matches come to in a batch.
#[derive(Default)]
pub(super) struct Stager {
    pub staging: Staging,
    pub unions: Vec<Union>,
    /// Matches that must be applied one at a time: they need a callback, an analysis or a fold,
    /// or the graph is nearly full.
    pub deferred: MatchList,
    /// For the proof log: the matches that put a new row in their class, and those of `unions`.
    pub adding: MatchList,
    pub uniting: MatchList,
    max_rows: usize,
    columns: Vec<Column>,
    wide: Vec<Leader>,
}

/// One node of a right side, for a group of matches.
struct Node<'a> {
    graph: &'a EGraph,
    op: u32,
    /// For the root, the matched classes, into which new rows go straight.
    roots: Option<&'a Column>,
    classes: &'a mut [Leader],
    /// Whether each match has staged a row.
    adds: &'a mut [bool; BATCH],
    staging: &'a mut Staging,
    max_rows: usize,
}

impl Stager {
    /// Starts a batch in which up to `max_rows` rows may be staged.
    pub fn reset(&mut self, max_rows: usize) -> Result<()> {
        self.max_rows = max_rows;
        self.unions.clear();
        self.deferred.clear();
        self.adding.clear();
        self.uniting.clear();
        self.staging.reset(max_rows)
    }

    /// How much it has collected in this batch.
    pub fn load(&self) -> usize {
        self.staging.len() + self.unions.len() + self.deferred.len()
    }

    /// Takes up to [`BATCH`] matches of one rule, and returns how many of them staged a row.
    pub fn take(
        &mut self,
        graph: &EGraph,
        place: usize,
        rule: &Rule,
        matches: &[u32],
    ) -> Result<u64> {
        let matches = matches.chunks_exact(1 + rule.num_variables());
        let is_plain = |rhs: &&Pattern| !rule.is_guarded() && rhs.len() <= MAX_STAGED_NODES;
        let Some(rhs) = rule.rhs().filter(is_plain) else {
            matches.into_iter().try_for_each(|found| self.deferred.push(place, found).map(drop))?;
            return Ok(0);
        };
        let (mut roots, mut adds) = ([Leader::NONE; BATCH], [false; BATCH]);
        let look_up = |column: &mut Column, word: usize| {
            let classes = column.iter_mut().zip(matches.clone());
            classes.for_each(|(class, found)| *class = graph.leader_of_id(found[word]));
        };
        look_up(&mut roots, 0);
        self.columns.resize(self.columns.len().max(rhs.len()), [Leader::NONE; BATCH]);
        for (index, node) in rhs.nodes().enumerate() {
            let (done, rest) = self.columns.split_at_mut(index);
            let (op, children) = match node {
                PatternNode::Variable(variable) => {
                    look_up(&mut rest[0], 1 + variable as usize);
                    continue;
                }
                PatternNode::Row { op, children } => (op, children),
            };
            self.staging.reserve_slots(matches.len() * children.len())?;
            let node = Node {
                graph,
                op,
                roots: (index + 1 == rhs.len()).then_some(&roots),
                classes: &mut rest[0][..matches.len()],
                adds: &mut adds,
                staging: &mut self.staging,
                max_rows: self.max_rows,
            };
            match *children {
                [] => node.resolve_narrow([]),
                [a] => node.resolve_narrow([&done[a as usize]]),
                [a, b] => node.resolve_narrow([&done[a as usize], &done[b as usize]]),
                _ => node.resolve_wide(children, done, &mut self.wide),
            }
        }

        let (is_logged, mut changes) = (graph.proof_log().is_some(), 0);
        memory::reserve(&mut self.unions, matches.len())?;
        let outcomes = self.columns[rhs.len() - 1].iter().zip(roots).zip(adds);
        for (((&class, root), adds), found) in outcomes.zip(matches) {
            if class == root {
                changes += u64::from(adds);
                if is_logged && adds {
                    self.adding.push(place, found)?;
                }
            } else if class == Leader::NONE {
                self.deferred.push(place, found)?;
            } else {
                changes += u64::from(adds);
                let start = if is_logged { self.uniting.push(place, found)? } else { 0 };
                let (classes, rule) = ([root, class], place as u32);
                self.unions.push(Union { classes, rule, is_counted: adds, start });
            }
        }
        Ok(changes)
    }
}

impl Node<'_> {
    #[inline]
    fn resolve_narrow<const ARITY: usize>(mut self, columns: [&Column; ARITY]) {
        let (graph, closure) = (self.graph, self.graph.closure());
        let shape = graph.new_row(self.op, &[]);
        let children = |index: u32| columns.map(|column| column[index as usize % BATCH]);
        // A row over a staged one can't be in the graph yet.
        let mut known = ShortList::<u32, BATCH>::default();
        for index in 0..self.classes.len() as u32 {
            let is_known = children(index).into_iter().all(Staging::is_in_closure);
            known.push_if(is_known, index);
        }
        let mut lookups = [Lookup::default(); BATCH];
        let known = known.take();
        for (lookup, &index) in lookups.iter_mut().zip(known) {
            *lookup = closure.start_lookup(NewRow { children: &children(index), ..shape });
        }
        let mut candidates = ShortList::<(u32, Row), BATCH>::default();
        for (place, lookup) in (0..).zip(&mut lookups[..known.len()]) {
            let candidate = closure.seek_candidate(lookup);
            candidates.push_if(candidate.is_some(), (place, candidate.unwrap_or_default()));
        }
        self.classes.fill(Leader::NONE);
        for &(place, candidate) in candidates.take() {
            let (index, lookup) = (known[place as usize], lookups[place as usize % BATCH]);
            let row = if closure.is_narrow_match(lookup, candidate) {
                Ok(candidate)
            } else {
                closure.finish_lookup(NewRow { children: &children(index), ..shape }, lookup)
            };
            if let Ok(row) = row {
                self.classes[index as usize] = graph.leader_of(row);
            }
        }
        let mut missing = ShortList::<u32, BATCH>::default();
        for (index, &class) in (0..).zip(&*self.classes) {
            missing.push_if(class == Leader::NONE, index);
        }
        for &index in missing.take() {
            self.stage(index as usize, NewRow { children: &children(index), ..shape });
        }
    }

    fn resolve_wide(mut self, nodes: &[u32], columns: &[Column], children: &mut Vec<Leader>) {
        let column = |&node: &u32| &columns[node as usize];
        for index in 0..self.classes.len() {
            children.clear();
            children.extend(nodes.iter().map(|node| column(node)[index]));
            let new = self.graph.new_row(self.op, children);
            let row = self.graph.closure().lookup(new);
            self.classes[index] = row.map_or(Leader::NONE, |row| self.graph.leader_of(row));
            if row.is_err() {
                self.stage(index, new);
            }
        }
    }

    /// Stages a row that the graph lacks, or leaves its class NONE if the match must be deferred.
    #[inline]
    fn stage(&mut self, index: usize, new: NewRow) {
        if new.children.contains(&Leader::NONE) {
            return;
        }
        let before = self.staging.len();
        let may_add = before < self.max_rows && !self.graph.may_fold(new.op, new.children);
        let class = self.roots.map(|roots| roots[index]);
        self.classes[index] = self.staging.find_or_stage(self.graph.closure(), new, class, may_add);
        self.adds[index] |= self.staging.len() > before;
    }
}
