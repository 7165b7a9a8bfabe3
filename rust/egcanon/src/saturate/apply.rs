//! Takes a batch's staged rows, unions and deferred matches into the graph.

use std::time::Instant;

use super::lanes::Lane;
use super::stage::Stager;
use super::{Callbacks, Match, RuleStats};
use crate::egraph::Cause;
use crate::egraph::proof_log::Entry;
use crate::error::poll;
use crate::ids::{Id, Leader, Row};
use crate::matching::{MatchList, Pattern, PatternNode, Rule};
use crate::tuning::{
    LANE_ROWS, LOOKAHEAD, MATCHES_PER_POLL, MAX_ACCEPTED_SIZE, ROWS_PER_SPARE_ROW,
};
use crate::{EGraph, Error, Result, Stop, memory};

/// Matches that wait to be applied, with the right sides that callbacks made for them.
#[derive(Default)]
pub(super) struct Accepted {
    pub matches: MatchList,
    built: Vec<Pattern>,
    /// One for each match, and for each node that was built.
    size: usize,
}

pub(super) struct Applier<'a> {
    pub rules: &'a [Rule],
    pub stats: Vec<RuleStats>,
    /// Whether a match was left out because its rows would have gone over the ceiling.
    pub is_full: bool,
    max_rows: usize,
    /// The most rows that matches may bring the graph to. Later merges often take it down again.
    ceiling: usize,
    pub fold_ceiling: usize,
    /// Each rule's place in the proof log, if there is one.
    logged_rules: Vec<u32>,
    scratch: Vec<Row>,
}

impl<'a> Applier<'a> {
    pub fn new(graph: &mut EGraph, rules: &'a [Rule], max_rows: usize) -> Self {
        // Half of the spare rows are kept for the leaves that a rebuild's folds add.
        let spare = max_rows / ROWS_PER_SPARE_ROW;
        let [ceiling, fold_ceiling] = [spare >> usize::from(graph.has_folder()), spare]
            .map(|spare| max_rows.saturating_add(spare));
        let logged_rules = graph.proof_log_mut().map_or_else(Vec::new, |log| {
            let mut places: hashbrown::HashMap<_, _> = log.rules.iter().cloned().zip(0..).collect();
            let place = |rule: &Rule| {
                *places.entry(rule.clone()).or_insert_with(|| {
                    log.rules.push(rule.clone());
                    log.rules.len() as u32 - 1
                })
            };
            rules.iter().map(place).collect()
        });
        let stats = vec![RuleStats::default(); rules.len()];
        Self {
            rules,
            stats,
            is_full: false,
            max_rows,
            ceiling,
            fold_ceiling,
            logged_rules,
            scratch: Vec::new(),
        }
    }

    /// The rows that the graph may still gain.
    pub fn room(&self, graph: &EGraph) -> usize {
        self.ceiling.saturating_sub(graph.num_rows())
    }

    pub fn count(&mut self, lanes: &[Lane]) {
        for (rule, more) in lanes.iter().flat_map(|lane| &lane.stats) {
            let stats = &mut self.stats[*rule];
            stats.matches += more.matches;
            stats.changes += more.changes;
            stats.seconds += more.seconds;
        }
    }

    /// Applies what the lanes have collected, and rebuilds.
    pub fn apply_batch(
        &mut self,
        graph: &mut EGraph,
        lanes: &mut [Lane],
        stop: Stop,
    ) -> Result<()> {
        // Logged first, so that no row is ever in a class without its reason.
        for (rule, found) in lanes.iter().flat_map(|lane| lane.stager.adding.iter(self.rules)) {
            let entry = self.entry(graph, rule, found, None)?;
            graph.record(entry)?;
        }
        let mut stagings: Vec<_> = lanes.iter_mut().map(|lane| &mut lane.stager.staging).collect();
        graph.append(&mut stagings)?;
        lanes.iter().try_for_each(|lane| self.apply_unions(graph, &lane.stager))?;
        graph.settle(stop)?;
        for Lane { stager, .. } in &*lanes {
            self.apply_each(graph, &stager.deferred, &[], stop)?;
        }
        graph.settle(stop)
    }

    fn apply_unions(&mut self, graph: &mut EGraph, stager: &Stager) -> Result<()> {
        let placed = |classes: [Leader; 2]| classes.map(|class| stager.staging.placed(class).row());
        for (index, union) in stager.unions.iter().enumerate() {
            if let Some(ahead) = stager.unions.get(index + LOOKAHEAD / 4) {
                placed(ahead.classes).into_iter().for_each(|row| graph.closure().prefetch_row(row));
            }
            let [a, b] = placed(union.classes).map(|row| graph.leader_of(row));
            if a == b {
                continue;
            }
            let (rule, mut entry) = (union.rule as usize, None);
            if !self.logged_rules.is_empty() {
                entry =
                    self.entry(graph, rule, stager.uniting.get(union.start, self.rules).1, None)?;
            }
            graph.unite(a, b, Cause { rule: Some(rule), entry })?;
            self.stats[rule].changes += u64::from(!union.is_counted);
        }
        Ok(())
    }

    /// Offers deferred matches to the callbacks, and keeps those that they accept.
    pub fn offer(
        &mut self,
        graph: &mut EGraph,
        matches: &MatchList,
        callbacks: &mut dyn Callbacks,
        accepted: &mut Accepted,
        stop: Stop,
    ) -> Result<()> {
        let mut clock = Instant::now();
        for (place, words) in matches.iter(self.rules) {
            if self.is_full {
                break;
            }
            poll(stop)?;
            let rule = &self.rules[place];
            let found = Match { rule: place, root: words[0], bindings: &words[1..] };
            // A callback's own calls must be able to finish their rebuilds.
            let limit = graph.limit_folds(None);
            let is_accepted = ask(graph, rule, found, callbacks, accepted);
            graph.limit_folds(limit);
            if is_accepted? {
                accepted.size += 1;
                accepted.matches.push(place, words.iter().copied())?;
            }
            self.charge(place, &mut clock);
            if accepted.size > self.room(graph).clamp(LANE_ROWS, MAX_ACCEPTED_SIZE) {
                self.apply_accepted(graph, std::mem::take(accepted), stop)?;
                clock = Instant::now();
            }
            // A callback may add rows by itself.
            if graph.num_rows() > self.max_rows {
                graph.rebuild(stop)?;
                self.is_full |= graph.num_rows() > self.max_rows;
            }
        }
        Ok(())
    }

    /// Applies the accepted matches, and rebuilds.
    pub fn apply_accepted(
        &mut self,
        graph: &mut EGraph,
        accepted: Accepted,
        stop: Stop,
    ) -> Result<()> {
        graph.rebuild(stop)?;
        self.apply_each(graph, &accepted.matches, &accepted.built, stop)?;
        graph.rebuild(stop).map(drop)
    }

    /// Takes a few matches at a time: it adds all of their right sides, and only then joins classes.
    /// A look-up across a pending union would hit or miss by which leader had won it.
    fn apply_each(
        &mut self,
        graph: &mut EGraph,
        matches: &MatchList,
        built: &[Pattern],
        stop: Stop,
    ) -> Result<()> {
        if matches.len() == 0 || self.is_full {
            return Ok(());
        }
        graph.name_classes()?;
        let (rules, mut built) = (self.rules, built.iter());
        let mut matches = matches.iter(rules).peekable();
        let mut added = Vec::with_capacity(MATCHES_PER_POLL);
        while let Some(&(rule, _)) = matches.peek().filter(|_| !self.is_full) {
            let mut clock = Instant::now();
            while added.len() < MATCHES_PER_POLL
                && let Some((_, found)) = matches.next_if(|&(next, _)| next == rule)
                && let Some(rhs) = rules[rule].rhs().or_else(|| built.next())
            {
                self.is_full = !self.has_room(graph, rhs, &found[1..], stop)?;
                if self.is_full {
                    break;
                }
                let before = graph.version();
                let class = graph.add_derived(rhs, &found[1..], &mut self.scratch, stop);
                let class = class.map_err(|error| blame(error, rule))?;
                added.push((found, rhs, class, graph.version() != before));
            }
            for (found, rhs, class, has_added) in added.drain(..) {
                let [root, class] = [found[0], class].map(|id| graph.leader_of_id(id));
                if class != root {
                    let built = rules[rule].rhs().is_none().then_some(rhs);
                    let entry = self.entry(graph, rule, found, built)?;
                    graph.unite(root, class, Cause { rule: Some(rule), entry })?;
                }
                self.stats[rule].changes += u64::from(has_added || class != root);
            }
            self.charge(rule, &mut clock);
            graph.close(stop)?;
            poll(stop)?;
        }
        Ok(())
    }

    /// Whether a right side's new rows fit, once those that a rebuild would drop are gone.
    fn has_room(
        &self,
        graph: &mut EGraph,
        rhs: &Pattern,
        bindings: &[u32],
        stop: Stop,
    ) -> Result<bool> {
        // Each new row may fold to a new leaf.
        let rows_per_node = 1 + usize::from(graph.has_folder());
        if rows_per_node * rhs.len() <= self.room(graph) {
            return Ok(true);
        }
        graph.rebuild(stop)?;
        let classes = graph.find_nodes(rhs, bindings)?;
        let missing = rhs.nodes().zip(&classes).filter(|&(_, &class)| class == Leader::NONE);
        let rows = missing.map(|(node, _)| match node {
            PatternNode::Row { children: [_, ..], .. } => rows_per_node,
            _ => 1,
        });
        Ok(rows.sum::<usize>() <= self.room(graph))
    }

    /// The proof log's entry for a match, if there is a log.
    #[inline]
    fn entry(
        &self,
        graph: &mut EGraph,
        rule: usize,
        found: &[u32],
        built: Option<&Pattern>,
    ) -> Result<Option<Entry>> {
        let (Some(log), Some(&rule)) = (graph.proof_log_mut(), self.logged_rules.get(rule)) else {
            return Ok(None);
        };
        let place = built.map(|_| log.built.len() as u32);
        log.built.extend(built.cloned());
        Ok(Some(Entry::Rewrite { rule, built: place, at: log.push_words(found)? }))
    }

    fn charge(&mut self, rule: usize, clock: &mut Instant) {
        let started = std::mem::replace(clock, Instant::now());
        self.stats[rule].seconds += (*clock - started).as_secs_f64();
    }
}

/// Whether the callbacks accept a match. A right side that they build goes into `accepted`.
fn ask(
    graph: &mut EGraph,
    rule: &Rule,
    found: Match,
    callbacks: &mut dyn Callbacks,
    accepted: &mut Accepted,
) -> Result<bool> {
    if rule.is_guarded() && !callbacks.accepts(graph, found)? {
        return Ok(false);
    } else if rule.rhs().is_some() {
        return Ok(true);
    }
    let Some(built) = callbacks.build(graph, found)? else { return Ok(false) };
    built.check("the right side", rule.num_variables())?;
    accepted.size += built.len();
    memory::push(&mut accepted.built, built).map(|()| true)
}

/// Names the rule whose right side folded to a contradiction.
fn blame(error: Error, rule: usize) -> Error {
    match error {
        Error::Contradiction { constants, .. } => {
            Error::Contradiction { constants, rule: Some(rule) }
        }
        other => other,
    }
}
