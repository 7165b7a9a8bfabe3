//! Works out what a group of matches would change, without changing the graph.
//!
//! A right side goes through a node at a time for the whole group, in loops that each start the
//! cache misses which the next one needs. Most matches turn out to change nothing, and end here.

use super::actions::Operand;
use super::bound::Bound;
use super::match_list::MatchList;
use crate::congruence::{Lookup, NewRow, Staging, StagingTable};
use crate::ids::{Id, Leader, Row};
use crate::matching::{Group, Memo};
use crate::tuning::{CACHED_ROWS, LOOKAHEAD, MATCH_GROUP, MAX_STAGED_NODES, SMALL_STEP};
use crate::{ClassId, EGraph, Error, Expression, PatternNode, Result, memory};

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
    /// Matches that must be applied one at a time: they need a callback, a fold or a new value,
    /// or the graph is nearly full.
    pub deferred: MatchList,
    /// For the proof log: the matches that put a new row in their class, and those of `unions`.
    pub adding: MatchList,
    pub uniting: MatchList,
    /// Some matches' words for an effect: the rule, the effect, and where the words end.
    pub effects: Vec<(usize, usize, usize)>,
    pub effect_words: Vec<u32>,
    /// If there is an analysis, the first of each rule's staged rows, with that rule.
    pub origins: Vec<(usize, usize)>,
    max_rows: usize,
}

/// Working memory. It passes from lane to lane on one thread, and so stays in that core's cache.
#[derive(Default)]
pub(super) struct Scratch {
    table: StagingTable,
    columns: Vec<Column>,
    wide: Vec<Leader>,
    memo: Memo,
    arguments: Vec<[u32; MATCH_GROUP]>,
}

impl Scratch {
    pub fn clear(&mut self) {
        self.table.clear();
        self.memo.forget();
    }
}

/// Finds or stages one node of a right side, for a group of matches.
struct Resolver<'a> {
    graph: &'a EGraph,
    op: u32,
    /// The classes that the node is to be joined to, into which new rows go straight.
    homes: Option<&'a Column>,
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
        self.effects.clear();
        self.effect_words.clear();
        self.origins.clear();
        self.staging.clear();
    }

    /// How much it has collected in this batch.
    pub fn load(&self) -> usize {
        self.staging.len() + self.unions.len() + self.deferred.len() + self.effect_words.len() / 16
    }

    pub fn defer(&mut self, rule: usize, group: Group) -> Result<()> {
        (0..group.len()).try_for_each(|index| self.deferred.push(rule, group.get(index)).map(drop))
    }

    /// Takes some matches of one rule, and returns how many of them staged a row.
    pub fn take(
        &mut self,
        graph: &EGraph,
        (place, rule): (usize, &Bound),
        group: Group,
        scratch: &mut Scratch,
    ) -> Result<u64> {
        let (actions, len) = (&rule.rule.0.actions, group.len());
        if actions.nodes.len() > MAX_STAGED_NODES {
            return self.defer(place, group).map(|()| 0);
        } else if graph.has_analysis() && self.origins.last().is_none_or(|last| last.1 != place) {
            self.origins.push((self.staging.len(), place));
        }
        let mut adds = [false; MATCH_GROUP];
        self.resolve(graph, rule, group, &mut adds, scratch)?;
        let mut changes = adds[..len].iter().filter(|&&adds| adds).count() as u64;
        let (columns, is_logged) = (&scratch.columns, graph.proof_log().is_some());

        // A match is deferred whole if any of its classes is unknown. A row's is if a child's is.
        let mut is_deferred = [false; MATCH_GROUP];
        let is_one_union =
            actions.unions.len() == 1 && actions.effects.is_empty() && rule.rule.0.source.is_some();
        for node in (0..actions.nodes.len() as u32)
            .filter(|&node| !is_one_union && actions.column_of(node).is_none())
        {
            let needs_id = actions.effects.iter().any(|(_, nodes)| nodes.contains(&node));
            for (is_deferred, &class) in is_deferred[..len].iter_mut().zip(&columns[node as usize])
            {
                *is_deferred |= class == Leader::NONE || (needs_id && graph.named(class).is_none());
            }
        }
        for &pair in &actions.unions {
            memory::reserve(&mut self.unions, len)?;
            let [a, b] = pair.map(|node| &columns[node as usize][..len]);
            for (index, (&a, &b)) in a.iter().zip(b).enumerate() {
                if a == b && !is_logged {
                    continue;
                } else if a == b {
                    adds[index].then(|| self.adding.push(place, group.get(index))).transpose()?;
                } else if b == Leader::NONE || is_deferred[index] {
                    is_deferred[index] = true;
                } else {
                    let start =
                        if is_logged { self.uniting.push(place, group.get(index))? } else { 0 };
                    self.unions.push(Union {
                        classes: [a, b],
                        rule: place as u32,
                        is_counted: adds[index],
                        start,
                    });
                }
            }
        }
        let is_deferred = &is_deferred[..len];
        let has_deferred = is_deferred.contains(&true);
        if has_deferred {
            for index in (0..len).filter(|&index| is_deferred[index]) {
                self.deferred.push(place, group.get(index))?;
                changes -= u64::from(adds[index]);
            }
        }
        for (effect, (target, nodes)) in actions.effects.iter().enumerate() {
            let skipped = usize::from(!target.has_output());
            let (start, width) = (self.effect_words.len(), skipped + nodes.len());
            memory::reserve(&mut self.effect_words, len * width)?;
            self.effect_words.resize(start + len * width, 0);
            for (position, &node) in nodes.iter().enumerate() {
                let words =
                    self.effect_words[start + skipped + position..].iter_mut().step_by(width);
                match actions.column_of(node) {
                    Some(column) => {
                        words.zip(group.column(column)).for_each(|(word, &id)| *word = id)
                    }
                    None => ids_of(graph, &columns[node as usize][..len], words),
                }
            }
            if has_deferred {
                let mut end = start;
                for from in (0..len).filter(|&i| !is_deferred[i]).map(|i| start + i * width) {
                    self.effect_words.copy_within(from..from + width, end);
                    end += width;
                }
                self.effect_words.truncate(end);
            }
            memory::push(&mut self.effects, (place, effect, self.effect_words.len()))?;
        }
        Ok(changes)
    }

    /// Fills a column for each node of the actions, and stages the rows that the graph lacks.
    fn resolve(
        &mut self,
        graph: &EGraph,
        rule: &Bound,
        group: Group,
        adds: &mut [bool; MATCH_GROUP],
        Scratch { table, columns, wide, memo, arguments }: &mut Scratch,
    ) -> Result<()> {
        let (actions, len) = (&rule.rule.0.actions, group.len());
        columns.resize(columns.len().max(actions.nodes.len()), [Leader::NONE; MATCH_GROUP]);
        for (index, node) in actions.nodes.nodes().enumerate() {
            let (done, rest) = columns.split_at_mut(index);
            let classes = &mut rest[0][..len];
            let (op, children) = match node {
                PatternNode::Row { op, children } => (rule.ops[op as usize].0, children),
                PatternNode::Variable(operand) => {
                    match &actions.operands[operand as usize] {
                        Operand::Column(_) if !actions.is_linked[index] => {}
                        Operand::Column(column) => {
                            graph.leaders_of_ids(group.column(*column), classes)
                        }
                        Operand::Class(class) => classes.fill(graph.leader_of_id(class.0)),
                        Operand::Computed { expression, arguments: nodes } => {
                            arguments.resize(nodes.len(), [0; MATCH_GROUP]);
                            for (ids, &node) in arguments.iter_mut().zip(nodes) {
                                match actions.column_of(node) {
                                    Some(column) => {
                                        ids[..len].copy_from_slice(group.column(column))
                                    }
                                    None => {
                                        ids_of(graph, &done[node as usize][..len], ids.iter_mut())
                                    }
                                }
                            }
                            compute(graph, expression, arguments, classes, memo, rule.calls_out)?;
                        }
                    }
                    continue;
                }
            };
            self.staging.reserve(table, graph.closure(), len, children.len())?;
            let homes = actions.homes[index].map(|home| &done[home as usize]);
            let (staging, max_rows) = (&mut self.staging, self.max_rows);
            let node = Resolver { graph, op, homes, classes, adds, staging, table, max_rows };
            match *children {
                [] => node.resolve_narrow([]),
                [a] => node.resolve_narrow([&done[a as usize]]),
                [a, b] => node.resolve_narrow([&done[a as usize], &done[b as usize]]),
                _ => node.resolve_wide(children, done, wide),
            }
        }
        Ok(())
    }
}

/// Gives each of `ids` that of the class beside it, or NONE if the class has none yet.
#[inline]
fn ids_of<'a>(graph: &EGraph, classes: &[Leader], ids: impl Iterator<Item = &'a mut u32>) {
    ids.zip(classes).for_each(|(id, &class)| *id = graph.named(class).unwrap_or(ClassId::NONE).0);
}

/// Finds the class of an expression's value for each match, or NONE if that takes more than
/// reading the graph. A failure is then met again when the match is applied.
fn compute(
    graph: &EGraph,
    expression: &Expression,
    arguments: &[[u32; MATCH_GROUP]],
    classes: &mut [Leader],
    memo: &mut Memo,
    calls_out: bool,
) -> Result<()> {
    let len = classes.len();
    if arguments.iter().any(|ids| ids[..len].contains(&u32::NONE)) {
        classes.fill(Leader::NONE);
        return Ok(());
    }
    memo.answer(
        graph,
        expression,
        |argument| &arguments[argument][..len],
        bytemuck::cast_slice_mut(classes),
        |value| {
            let class = match value {
                Err(error @ (Error::Callback | Error::Interrupted)) if calls_out => {
                    return Err(error);
                }
                value => value.ok().flatten().and_then(|value| graph.find_leaf(&value).ok()?),
            };
            Ok(class.map_or(Leader::NONE, |class| graph.leader_of_id(class.0)).0)
        },
    )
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
        // A class with a constant or a type is joined afterwards, when that can be checked.
        let class = self
            .homes
            .map(|homes| homes[index])
            .filter(|&home| home != Leader::NONE && !self.graph.is_guarded(home));
        let may_add = before < self.max_rows && !self.graph.may_be_constant(new.op, new.children);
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
