//! Works out what a group of matches would change, without changing the graph.
//!
//! A right side goes through a node at a time for the whole group, in loops that each start the
//! cache misses which the next one needs. Most matches turn out to change nothing, and end here.

use crate::congruence::{Lookup, NewRow, Staging, StagingTable};
use crate::ids::{Id, Leader, Row};
use crate::matching::{Group, MatchList, Pattern, PatternNode, Rule};
use crate::tuning::{CACHED_ROWS, LOOKAHEAD, MATCH_GROUP, MAX_STAGED_NODES, SMALL_STEP};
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
}

/// Working memory. It passes from lane to lane on one thread, and so stays in that core's cache.
#[derive(Default)]
pub(super) struct Scratch {
    pub table: StagingTable,
    columns: Vec<Column>,
    wide: Vec<Leader>,
}

/// Finds or stages one node of a right side, for a group of matches.
struct Resolver<'a> {
    graph: &'a EGraph,
    op: u32,
    /// For the root, the matched classes, into which new rows go straight.
    roots: Option<&'a Column>,
    classes: &'a mut [Leader],
    /// Whether each match has staged a row.
    adds: &'a mut [bool; MATCH_GROUP],
    staging: &'a mut Staging,
    table: &'a mut StagingTable,
    max_rows: usize,
}

impl Stager {
    /// Starts a batch in which up to `max_rows` rows may be staged.
    pub fn reset(&mut self, max_rows: usize) {
        self.max_rows = max_rows;
        self.unions.clear();
        self.deferred.clear();
        self.adding.clear();
        self.uniting.clear();
        self.staging.clear();
    }

    /// How much it has collected in this batch.
    pub fn load(&self) -> usize {
        self.staging.len() + self.unions.len() + self.deferred.len()
    }

    pub fn defer(&mut self, rule: usize, group: Group) -> Result<()> {
        (0..group.len()).try_for_each(|index| self.deferred.push(rule, group.get(index)).map(drop))
    }

    /// Takes some matches of one rule, and returns how many of them staged a row.
    pub fn take(
        &mut self,
        graph: &EGraph,
        (place, rule): (usize, &Rule),
        group: Group,
        Scratch { table, columns, wide }: &mut Scratch,
    ) -> Result<u64> {
        let len = group.len();
        let is_plain = |rhs: &&Pattern| !rule.is_guarded() && rhs.len() <= MAX_STAGED_NODES;
        let Some(rhs) = rule.rhs().filter(is_plain) else {
            return self.defer(place, group).map(|()| 0);
        };
        let mut adds = [false; MATCH_GROUP];
        columns.resize(columns.len().max(1 + rhs.len()), [Leader::NONE; MATCH_GROUP]);
        let (roots, columns) = columns.split_at_mut(1);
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
            self.staging.reserve(table, graph.closure(), len, children.len())?;
            let node = Resolver {
                graph,
                op,
                roots: (index + 1 == rhs.len()).then_some(roots),
                classes: &mut rest[0][..len],
                adds: &mut adds,
                staging: &mut self.staging,
                table,
                max_rows: self.max_rows,
            };
            match *children {
                [] => node.resolve_narrow([]),
                [a] => node.resolve_narrow([&done[a as usize]]),
                [a, b] => node.resolve_narrow([&done[a as usize], &done[b as usize]]),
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

impl Resolver<'_> {
    #[inline(never)]
    fn resolve_narrow<const ARITY: usize>(mut self, columns: [&Column; ARITY]) {
        let (graph, len) = (self.graph, self.classes.len());
        let [few, cached] = [SMALL_STEP, CACHED_ROWS].map(|size| graph.workers().scaled(size));
        if len >= few && graph.closure().num_rows() >= cached {
            return self.resolve_with_prefetching(columns);
        }
        let shape = graph.new_row(self.op, &[]);
        for index in 0..len {
            self.resolve_one(index, NewRow { children: &columns.map(|c| c[index]), ..shape });
        }
    }

    /// A pipeline: a row's table slot is fetched, later its candidate, and later still that one's
    /// leader. Then the rows that weren't found are staged.
    #[inline(never)]
    fn resolve_with_prefetching<const ARITY: usize>(mut self, columns: [&Column; ARITY]) {
        const RING: usize = LOOKAHEAD;
        let (graph, closure) = (self.graph, self.graph.closure());
        let shape = graph.new_row(self.op, &[]);
        let children = |index: u8| columns.map(|column| column[usize::from(index)]);
        let mut indices = [0u8; MATCH_GROUP];
        let is_known = |index| children(index).into_iter().all(Staging::is_in_closure);
        let known = select(self.classes.len(), &mut indices, is_known);
        let mut ring = [(Lookup::default(), Row::NONE); RING];
        let delay = known.len().min(RING / 2 - 1);
        self.classes.fill(Leader::NONE);
        for step in 0..known.len() + 2 * delay {
            if let Some(&index) = known.get(step) {
                let new = NewRow { children: &children(index), ..shape };
                ring[step % RING].0 = closure.start_lookup(new);
            }
            if step.wrapping_sub(delay) < known.len() {
                let (lookup, candidate) = &mut ring[(step - delay) % RING];
                *candidate = closure.seek_candidate(lookup).unwrap_or(Row::NONE);
            }
            if let Some(&index) = known.get(step.wrapping_sub(2 * delay))
                && let (lookup, mut row) = ring[(step - 2 * delay) % RING]
                && row != Row::NONE
            {
                if !closure.is_narrow_match(lookup, row) {
                    let new = NewRow { children: &children(index), ..shape };
                    let Ok(later) = closure.finish_lookup(new, lookup) else { continue };
                    row = later;
                }
                self.classes[usize::from(index)] = graph.likely_leader(row);
            }
        }
        graph.confirm_leaders(self.classes);
        let is_missing = |index| self.classes[usize::from(index)] == Leader::NONE;
        for &index in select(self.classes.len(), &mut indices, is_missing) {
            self.stage(index.into(), NewRow { children: &children(index), ..shape });
        }
    }

    fn resolve_wide(mut self, nodes: &[u32], columns: &[Column], children: &mut Vec<Leader>) {
        let column = |&node: &u32| &columns[node as usize];
        for index in 0..self.classes.len() {
            children.clear();
            children.extend(nodes.iter().map(|node| column(node)[index]));
            self.resolve_one(index, self.graph.new_row(self.op, children));
        }
    }

    #[inline(always)]
    fn resolve_one(&mut self, index: usize, new: NewRow) {
        // A row over a staged one can't be in the graph yet.
        let is_known = new.children.iter().copied().all(Staging::is_in_closure);
        let row = is_known.then(|| self.graph.closure().lookup(new).ok()).flatten();
        self.classes[index] = row.map_or(Leader::NONE, |row| self.graph.leader_of(row));
        if row.is_none() {
            self.stage(index, new);
        }
    }

    /// Stages a row that the graph lacks, or leaves its class NONE if the match must be deferred.
    #[inline(always)]
    fn stage(&mut self, index: usize, new: NewRow) {
        if new.children.contains(&Leader::NONE) {
            return;
        }
        let before = self.staging.len();
        let class = self.roots.map(|roots| roots[index]);
        // Two lanes may stage one root, whose classes would then merge with no check of constants.
        let may_add = before < self.max_rows
            && !self.graph.may_fold(new.op, new.children)
            && !class.is_some_and(|class| self.graph.has_constant(class));
        self.classes[index] =
            self.staging.find_or_stage(self.table, self.graph.closure(), new, class, may_add);
        self.adds[index] |= self.staging.len() > before;
    }
}

/// The indices below `len` that `keeps`, found with no branch to mispredict.
#[inline]
fn select(len: usize, indices: &mut [u8; MATCH_GROUP], keeps: impl Fn(u8) -> bool) -> &[u8] {
    const { assert!(MATCH_GROUP == 1 << u8::BITS) };
    let mut kept = 0;
    for index in 0..len {
        indices[kept % MATCH_GROUP] = index as u8;
        kept += usize::from(keeps(index as u8));
    }
    &indices[..kept]
}
