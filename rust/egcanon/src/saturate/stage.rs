//! Works out what a group of matches would change, without changing the graph.
//!
//! A right side goes through a node at a time for the whole group, in loops that each start the
//! cache misses which the next one needs. Most matches turn out to change nothing, and end here.

use crate::congruence::{Lookup, NewRow, Staging};
use crate::ids::{Id, Leader, Row};
use crate::matching::{Group, MatchList, Pattern, PatternNode, Rule};
use crate::tuning::{MATCH_GROUP, MAX_STAGED_NODES};
use crate::{EGraph, Result, memory};

/// A class for each match of a group: a leader, a staged row, or NONE if the match is deferred.
type Column = [Leader; MATCH_GROUP];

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
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    /// Look-ups under way, each with its match's place in the group and its first candidate.
    lookups: Vec<(Lookup, u32, Row)>,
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
    adds: &'a mut [bool; MATCH_GROUP],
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

    /// Takes some matches of one rule, and returns how many of them staged a row.
    pub fn take(&mut self, graph: &EGraph, place: usize, rule: &Rule, group: Group) -> Result<u64> {
        let len = group.len();
        let is_plain = |rhs: &&Pattern| !rule.is_guarded() && rhs.len() <= MAX_STAGED_NODES;
        let Some(rhs) = rule.rhs().filter(is_plain) else {
            (0..len).try_for_each(|index| self.deferred.push(place, group.get(index)).map(drop))?;
            return Ok(0);
        };
        let mut adds = [false; MATCH_GROUP];
        self.columns.resize(self.columns.len().max(1 + rhs.len()), [Leader::NONE; MATCH_GROUP]);
        self.scratch.lookups.resize(self.scratch.lookups.len().max(len), Default::default());
        let (roots, columns) = self.columns.split_at_mut(1);
        let roots = &mut roots[0];
        graph.leaders_of_ids(group.column(0), roots);
        for (index, node) in rhs.nodes().enumerate() {
            let (done, rest) = columns.split_at_mut(index);
            let (op, children) = match node {
                PatternNode::Variable(variable) => {
                    graph.leaders_of_ids(group.column(1 + variable as usize), &mut rest[0]);
                    continue;
                }
                PatternNode::Row { op, children } => (op, children),
            };
            self.staging.reserve_slots(len * children.len())?;
            let node = Node {
                graph,
                op,
                roots: (index + 1 == rhs.len()).then_some(roots),
                classes: &mut rest[0][..len],
                adds: &mut adds,
                staging: &mut self.staging,
                max_rows: self.max_rows,
            };
            let Scratch { lookups, wide } = &mut self.scratch;
            match *children {
                [] => node.resolve_narrow([], lookups),
                [a] => node.resolve_narrow([&done[a as usize]], lookups),
                [a, b] => node.resolve_narrow([&done[a as usize], &done[b as usize]], lookups),
                _ => node.resolve_wide(children, done, wide),
            }
        }

        let (is_logged, mut changes) = (graph.proof_log().is_some(), 0);
        memory::reserve(&mut self.unions, len)?;
        let outcomes = columns[rhs.len() - 1][..len].iter().zip(&*roots).zip(&adds);
        for (index, ((&class, &root), &adds)) in outcomes.enumerate() {
            if class == root {
                changes += u64::from(adds);
                if is_logged && adds {
                    self.adding.push(place, group.get(index))?;
                }
            } else if class == Leader::NONE {
                self.deferred.push(place, group.get(index))?;
            } else {
                changes += u64::from(adds);
                let start =
                    if is_logged { self.uniting.push(place, group.get(index))? } else { 0 };
                let (classes, rule) = ([root, class], place as u32);
                self.unions.push(Union { classes, rule, is_counted: adds, start });
            }
        }
        Ok(changes)
    }
}

impl Node<'_> {
    #[inline(never)]
    fn resolve_narrow<const ARITY: usize>(
        mut self,
        columns: [&Column; ARITY],
        lookups: &mut [(Lookup, u32, Row)],
    ) {
        let (graph, closure) = (self.graph, self.graph.closure());
        let shape = graph.new_row(self.op, &[]);
        let children = |index: u32| columns.map(|column| column[index as usize % MATCH_GROUP]);
        // A row over a staged one can't be in the graph yet.
        let mut len = 0;
        for index in 0..self.classes.len() as u32 {
            lookups[len].1 = index;
            len += usize::from(children(index).into_iter().all(Staging::is_in_closure));
        }
        for (lookup, index, _) in &mut lookups[..len] {
            *lookup = closure.start_lookup(NewRow { children: &children(*index), ..shape });
        }
        for place in 0..std::mem::take(&mut len) {
            let (mut lookup, index, _) = lookups[place];
            let candidate = closure.seek_candidate(&mut lookup);
            lookups[len] = (lookup, index, candidate.unwrap_or_default());
            len += usize::from(candidate.is_some());
        }
        self.classes.fill(Leader::NONE);
        let mut found = 0;
        for &(lookup, index, candidate) in &lookups[..len] {
            let row = if closure.is_narrow_match(lookup, candidate) {
                Ok(candidate)
            } else {
                closure.finish_lookup(NewRow { children: &children(index), ..shape }, lookup)
            };
            if let Ok(row) = row {
                self.classes[index as usize] = graph.leader_of(row);
                found += 1;
            }
        }
        if found == self.classes.len() {
            return;
        }
        len = 0;
        for (index, &class) in (0..).zip(&*self.classes) {
            lookups[len].1 = index;
            len += usize::from(class == Leader::NONE);
        }
        for &(_, index, _) in &lookups[..len] {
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
    #[inline(always)]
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
