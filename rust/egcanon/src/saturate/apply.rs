//! Takes a batch's staged rows, unions and deferred matches into the graph.

use std::rc::Rc;
use std::time::Instant;

use hashbrown::HashSet;

use super::actions::{Actions, Operand, Target};
use super::active::Active;
use super::lanes::Lane;
use super::logging;
use super::match_list::MatchList;
use super::report::Tally;
use super::stage::Stager;
use crate::egraph::{Cause, Joined, Registers};
use crate::error::poll;
use crate::ids::Leader;
use crate::tuning::{LOOKAHEAD, MATCHES_PER_POLL};
use crate::{Access, ClassId, EGraph, Error, OpId, PatternNode, Result, Stop, Term, memory};

/// A right side that a callback made. Its actions have the graph's own operator ids.
pub(super) struct Built {
    pub term: Term,
    pub actions: Actions,
}

/// An operator and its children.
type NamedRow = (OpId, Vec<ClassId>);

/// What waits for the end of the iteration, because deletions or comparisons must come first.
#[derive(Default)]
struct Postponed {
    deleted: Vec<NamedRow>,
    /// Rows to add, each with the class that it is to join.
    joined: Vec<(NamedRow, ClassId)>,
    unions: Vec<[ClassId; 2]>,
}

pub(super) struct Applier<'a> {
    pub rules: &'a [Active],
    pub tallies: &'a mut [Tally],
    /// The rule, by its place in `rules`, that the last error came from.
    pub failed: Option<usize>,
    /// Whether a match was left out because its rows would have gone over the ceiling.
    pub is_full: bool,
    /// The most rows that matches may bring the graph to. Later merges often take it down again.
    ceiling: usize,
    subsumed: Vec<NamedRow>,
    /// The constants whose joins were skipped. Their classes got nothing in a subsumed row's place.
    kept_apart: HashSet<OpId>,
    postponed: Option<Postponed>,
    /// The class of each node of the matches at hand.
    classes: Vec<ClassId>,
    children: Vec<ClassId>,
    registers: Registers,
}

impl<'a> Applier<'a> {
    pub fn new(
        rules: &'a [Active],
        tallies: &'a mut [Tally],
        ceiling: usize,
        postpones: bool,
    ) -> Self {
        let (subsumed, kept_apart, classes, children, registers) = Default::default();
        let postponed = postpones.then(Postponed::default);
        Self {
            rules,
            tallies,
            failed: None,
            is_full: false,
            ceiling,
            subsumed,
            kept_apart,
            postponed,
            classes,
            children,
            registers,
        }
    }

    /// The rows that the graph may still gain.
    pub fn room(&self, graph: &EGraph) -> usize {
        self.ceiling.saturating_sub(graph.num_rows())
    }

    /// Whether unions wait, so that no row may go straight into a class.
    pub fn postpones(&self) -> bool {
        self.postponed.is_some()
    }

    /// Applies what the lanes have collected, and restores congruence.
    pub fn apply_batch(
        &mut self,
        graph: &mut EGraph,
        lanes: &mut [Lane],
        stop: Stop,
    ) -> Result<()> {
        // Logged first, so that no row is ever in a class without its reason.
        for (rule, found) in lanes.iter().flat_map(|lane| lane.stager.adding.iter()) {
            let entry = logging::entry(graph, &self.rules[rule].bound, found, None)?;
            graph.record(entry)?;
        }
        let mut first = graph.closure().num_rows();
        for Lane { stager, .. } in &*lanes {
            stager
                .origins
                .iter()
                .for_each(|&(row, rule)| graph.note_origin(first + row, self.rules[rule].place));
            first += stager.staging.len();
        }
        let mut stagings: Vec<_> = lanes.iter_mut().map(|lane| &mut lane.stager.staging).collect();
        graph.append(&mut stagings)?;
        if graph.checks_unions() && lanes.len() > 1 {
            // Two lanes may have staged one row. The copies must merge before either joins a class
            // with a constant or a type, or they would bring two such together unchecked.
            graph.close_congruence(stop)?;
        }
        for Lane { stager, .. } in &*lanes {
            self.apply_unions(graph, stager)?;
            let mut start = 0;
            for &(rule, effect, end) in &stager.effects {
                let (bound, words) = (&self.rules[rule].bound, &stager.effect_words[start..end]);
                let (target, nodes) = &bound.rule.0.actions.effects[effect];
                self.send(graph, *target, &bound.ops, words, nodes.len())?;
                start = end;
            }
        }
        graph.close_with_folds(stop)?;
        for Lane { stager, .. } in &*lanes {
            self.apply_each(graph, &stager.deferred, &[], stop)?;
        }
        graph.close_with_folds(stop)
    }

    fn apply_unions(&mut self, graph: &mut EGraph, stager: &Stager) -> Result<()> {
        let placed = |classes: [Leader; 2]| classes.map(|class| stager.staging.placed(class).row());
        let is_logged = graph.proof_log().is_some();
        for (index, union) in stager.unions.iter().enumerate() {
            if let Some(ahead) = stager.unions.get(index + LOOKAHEAD / 4) {
                placed(ahead.classes).into_iter().for_each(|row| graph.closure().prefetch_row(row));
            }
            let [a, b] = placed(union.classes).map(|row| graph.leader_of(row));
            if a != b {
                let rule = union.rule as usize;
                let found = if is_logged { stager.uniting.get(union.start).1 } else { &[] };
                let has_joined = self.unite(graph, [a, b], (rule, found), None)?;
                self.tallies[rule].changes += u64::from(has_joined && !union.is_counted);
            }
        }
        Ok(())
    }

    /// Joins two different classes for a match, and says whether it did.
    #[inline]
    fn unite(
        &mut self,
        graph: &mut EGraph,
        [a, b]: [Leader; 2],
        (rule, found): (usize, &[u32]),
        built: Option<&Term>,
    ) -> Result<bool> {
        let entry = logging::entry(graph, &self.rules[rule].bound, found, built)?;
        let joined =
            graph.unite(a, b, Cause { rule: Some(self.rules[rule].place), entry, may_skip: true });
        let joined = joined.inspect_err(|_| self.failed = Some(rule))?;
        if joined == Joined::Skipped {
            self.tallies[rule].skipped += 1;
            self.kept_apart.extend(graph.constant_of(a));
        }
        Ok(joined == Joined::Now)
    }

    /// Carries out an effect for some matches. Each has `len` words, after a dummy one unless the
    /// first is a table's output.
    fn send(
        &mut self,
        graph: &mut EGraph,
        target: Target,
        ops: &[OpId],
        words: &[u32],
        len: usize,
    ) -> Result<()> {
        let (op, rows) = match (target, &mut self.postponed) {
            (Target::Table(table, kind), _) => return graph.write(table, kind, words),
            (Target::Delete(op), Some(postponed)) => (op, &mut postponed.deleted),
            (Target::Subsume(op) | Target::Delete(op), _) => (op, &mut self.subsumed),
        };
        let mut named =
            words.chunks_exact(1 + len).map(|words| bytemuck::cast_slice(&words[1..]).to_vec());
        named.try_for_each(|children| memory::push(rows, (ops[op as usize], children)))
    }

    /// Takes a few matches at a time: it adds all of their rows, and only then joins classes.
    /// A look-up across a pending union would hit or miss by which leader had won it.
    pub fn apply_each(
        &mut self,
        graph: &mut EGraph,
        matches: &MatchList,
        built: &[Rc<Built>],
        stop: Stop,
    ) -> Result<()> {
        if matches.len() == 0 || self.is_full {
            return Ok(());
        }
        graph.name_classes()?;
        let (rules, mut built) = (self.rules, built.iter());
        let (mut matches, mut added) =
            (matches.iter().peekable(), Vec::with_capacity(MATCHES_PER_POLL));
        let mut clock = Instant::now();
        while let Some(&(rule, _)) = matches.peek().filter(|_| !self.is_full) {
            let bound = &rules[rule].bound;
            self.classes.clear();
            while added.len() < MATCHES_PER_POLL
                && let Some((_, found)) = matches.next_if(|&(next, _)| next == rule)
            {
                let built = bound.rule.is_built().then(|| built.next()).flatten();
                let (actions, ops) = built
                    .map_or((&bound.rule.0.actions, Some(&bound.ops[..])), |b| (&b.actions, None));
                self.is_full = !self.has_room(graph, actions, ops, found, stop)?;
                if self.is_full {
                    break;
                }
                graph.note_origin(graph.closure().num_rows(), rules[rule].place);
                let (before, first) = (graph.version(), self.classes.len());
                let outcome = self.add_nodes(graph, actions, ops, found).and_then(|()| {
                    let own = self.classes.len();
                    // The subsumption that goes with a built right side is among the rule's own.
                    built.map_or(Ok(()), |_| {
                        self.add_nodes(graph, &bound.rule.0.actions, ops, found)
                    })?;
                    self.send_effects(graph, rule, if built.is_some() { own } else { first })
                });
                outcome.inspect_err(|_| self.failed = Some(rule))?;
                added.push((found, actions, built, first, graph.version() != before));
            }
            for (found, actions, built, first, mut has_changed) in added.drain(..) {
                for pair in &actions.unions {
                    let ids = pair.map(|node| self.classes[first + node as usize]);
                    let [a, b] = ids.map(|id| graph.leader_of_id(id.0));
                    if let Some(postponed) = &mut self.postponed {
                        postponed.unions.extend((a != b).then_some(ids));
                    } else if a != b {
                        has_changed |= self.unite(
                            graph,
                            [a, b],
                            (rule, found),
                            built.map(|built| &built.term),
                        )?;
                    }
                }
                self.tallies[rule].changes += u64::from(has_changed);
            }
            self.charge(rule, &mut clock);
            graph.close_congruence(stop)?;
            poll(stop)?;
        }
        Ok(())
    }

    /// Appends the class of each node to `classes`. Without `ops`, operators are the graph's.
    fn add_nodes(
        &mut self,
        graph: &mut EGraph,
        actions: &Actions,
        ops: Option<&[OpId]>,
        found: &[u32],
    ) -> Result<()> {
        let first = self.classes.len();
        for (index, node) in actions.nodes.nodes().enumerate() {
            let (classes, children) = (&self.classes[first..], &mut self.children);
            let mut gather = |nodes: &[u32]| {
                children.clear();
                children.extend(nodes.iter().map(|&node| classes[node as usize]));
            };
            let class = match node {
                PatternNode::Row { op, children: nodes } => {
                    gather(nodes);
                    let op = ops.map_or(OpId(op), |ops| ops[op as usize]);
                    match (&mut self.postponed, actions.homes[index]) {
                        // If the row is about to be deleted, the union puts it back in this class.
                        (Some(postponed), Some(home)) => {
                            postponed.joined.push(((op, children.clone()), classes[home as usize]));
                            classes[home as usize]
                        }
                        _ => graph.add_derived(op, children)?,
                    }
                }
                PatternNode::Variable(operand) => match &actions.operands[operand as usize] {
                    Operand::Column(column) => ClassId(found[*column]),
                    Operand::Class(class) => graph.known(*class)?,
                    Operand::Computed { expression, arguments } => {
                        gather(arguments);
                        let value = expression.run(
                            &mut Access::Write(graph),
                            children,
                            &mut self.registers,
                        )?;
                        graph.add_leaf(&value.ok_or_else(|| {
                            Error::Failed("an action's expression has no value".into())
                        })?)?
                    }
                },
            };
            memory::push(&mut self.classes, class)?;
        }
        Ok(())
    }

    /// Carries out a rule's effects, for the match whose nodes' classes start at `first`.
    fn send_effects(&mut self, graph: &mut EGraph, rule: usize, first: usize) -> Result<()> {
        let bound = &self.rules[rule].bound;
        for (target, nodes) in &bound.rule.0.actions.effects {
            let mut words = std::mem::take(&mut self.children);
            words.clear();
            words.extend((!target.has_output()).then_some(ClassId(0)));
            words.extend(nodes.iter().map(|&node| self.classes[first + node as usize]));
            self.send(graph, *target, &bound.ops, bytemuck::cast_slice(&words), nodes.len())?;
            self.children = words;
        }
        Ok(())
    }

    /// Whether a match's new rows fit, once those that a rebuild would drop are gone.
    fn has_room(
        &self,
        graph: &mut EGraph,
        actions: &Actions,
        ops: Option<&[OpId]>,
        found: &[u32],
        stop: Stop,
    ) -> Result<bool> {
        // Each new row may fold to a new leaf.
        let rows_per_node = 1 + usize::from(graph.has_folds());
        if rows_per_node * actions.nodes.len() <= self.room(graph) {
            return Ok(true);
        }
        graph.close_with_folds(stop)?;
        let (mut classes, mut missing) = (Vec::<Option<ClassId>>::new(), 0);
        for node in actions.nodes.nodes() {
            let of = |nodes: &[u32]| {
                nodes.iter().map(|&node| classes[node as usize]).collect::<Option<Vec<_>>>()
            };
            let (class, rows) = match node {
                PatternNode::Row { op, children } => {
                    let op = ops.map_or(OpId(op), |ops| ops[op as usize]);
                    let rows = if children.is_empty() { 1 } else { rows_per_node };
                    (of(children).and_then(|children| graph.find_row(op, &children)), rows)
                }
                PatternNode::Variable(operand) => match &actions.operands[operand as usize] {
                    Operand::Column(column) => (Some(ClassId(found[*column])), 0),
                    Operand::Class(class) => (Some(*class), 0),
                    Operand::Computed { expression, arguments } => {
                        let value = of(arguments).and_then(|a| {
                            expression.evaluate(&mut Access::Read(graph), &a).ok()?
                        });
                        (value.and_then(|value| graph.find_leaf(&value).ok()?), 1)
                    }
                },
            };
            missing += if class.is_none() { rows } else { 0 };
            classes.push(class);
        }
        Ok(missing <= self.room(graph))
    }

    /// Does what had to wait for the end of the iteration: deletions, their unions, subsumptions.
    pub fn finish(&mut self, graph: &mut EGraph, stop: Stop) -> Result<()> {
        if let Some(Postponed { deleted, joined, mut unions }) = self.postponed.take() {
            graph.close_congruence(stop)?;
            let old_rows = graph.indexed_rows();
            deleted.iter().try_for_each(|(op, children)| {
                graph.delete_row(*op, children, old_rows).map(drop)
            })?;
            for ((op, children), class) in joined {
                unions.push([class, graph.add_derived(op, &children)?]);
            }
            for pair in unions {
                let [a, b] = pair.map(|id| graph.leader_of_id(id.0));
                graph.unite(a, b, Cause::default())?;
            }
        }
        if !self.subsumed.is_empty() {
            graph.close_congruence(stop)?;
            graph.name_classes()?;
            for (op, children) in self.subsumed.drain(..) {
                let constant = || graph.constant(graph.find_row(op, &children)?);
                if self.kept_apart.is_empty()
                    || constant().is_none_or(|constant| !self.kept_apart.contains(&constant))
                {
                    graph.subsume_row(op, &children);
                }
            }
        }
        Ok(())
    }

    pub fn charge(&mut self, rule: usize, clock: &mut Instant) {
        let started = std::mem::replace(clock, Instant::now());
        self.tallies[rule].seconds += (*clock - started).as_secs_f64();
    }
}
