//! The iterations of one saturation, and why they stop.

use std::any::Any;
use std::time::Instant;

use hashbrown::HashSet;

use super::iteration::Passes;
use super::lanes::Lanes;
use super::report::Tally;
use super::scheduler::Backoff;
use super::states::{RuleStates, State};
use super::{
    Callbacks, Failure, Iteration, Limits, Rule, RuleSet, RuleStats, Saturation, Scheduler,
    StopReason,
};
use crate::egraph::Budget;
use crate::error::poll;
use crate::ids::{Id, Row};
use crate::matching::Head;
use crate::tuning::{LEAST_SWEEPS, ROWS_PER_SPARE_ROW};
use crate::{EGraph, Error, Result, Stop};

type Outcome<T> = std::result::Result<T, Box<Failure>>;

impl EGraph {
    /// Applies `rules` until nothing changes or a limit is reached. After any stop or error the
    /// graph is sound, and can be saturated further.
    pub fn saturate(
        &mut self,
        rules: &[Rule],
        limits: &Limits,
        callbacks: &mut dyn Callbacks,
        stop: Stop,
    ) -> Outcome<Saturation> {
        self.with_states(|graph, states| {
            let places = states.places_of(rules, graph)?;
            let own_workers = graph.replace_workers(limits.workers.unwrap_or(graph.workers()));
            let mut lanes = Lanes::default();
            let mut passes = Passes::new(&mut states.states, &places, &mut lanes, limits.max_rows);
            passes.backoff = (limits.scheduler == Scheduler::Backoff)
                .then(|| Backoff::new(rules.len(), graph.num_rows(), limits.max_rows));
            let outcome = Run { passes, limits, iterations: Vec::new(), offered_all_at: None }
                .finish(graph, callbacks, stop);
            graph.replace_workers(own_workers);
            outcome
        })
    }

    /// Applies each new match of `rules` once, and rebuilds. It is an error for the graph's rows
    /// and table entries to come to more than `max_rows`.
    ///
    /// Returns whether anything changed. As in egglog, deletions don't count, nor do new values.
    pub fn step(&mut self, rules: &RuleSet, max_rows: Option<usize>, stop: Stop) -> Outcome<bool> {
        self.with_states(|graph, states| {
            let places = states.places_of_set(rules, graph)?;
            graph.update_index(stop)?;
            let (before, rows) = (graph.counts(), graph.closure().num_rows());
            let mut passes = Passes::new(&mut states.states, &places, &mut states.lanes, max_rows);
            if let Err(error) = passes.run(graph, &mut (), stop) {
                return Err(Box::new(Failure {
                    rule: passes.failed,
                    ..*Box::<Failure>::from(error)
                }));
            }
            if let Some(most) = max_rows
                .filter(|&most| passes.is_full || graph.num_rows() + graph.num_entries() > most)
            {
                return Err(Error::RowLimit(most).into());
            }
            let after = graph.counts();
            Ok(after.merges + after.edits > before.merges + before.edits
                || graph.has_terms_from(rows))
        })
    }

    /// What a rule has done in this graph's calls of [`step`](Self::step).
    pub fn rule_stats(&self, rule: &Rule) -> RuleStats {
        let states =
            self.rules.as_deref().and_then(|kept| (kept as &dyn Any).downcast_ref::<RuleStates>());
        states.map(|states| states.tally_of(rule).into()).unwrap_or_default()
    }

    /// Lends the rules' states to `work`, which can then change the graph while it uses them.
    fn with_states<T>(
        &mut self,
        work: impl FnOnce(&mut Self, &mut RuleStates) -> Outcome<T>,
    ) -> Outcome<T> {
        if self.is_in_run {
            return Err(Error::Input(
                "this graph is being saturated, so a callback can't saturate it".into(),
            )
            .into());
        }
        let kept = self.rules.take().and_then(|kept| (kept as Box<dyn Any>).downcast().ok());
        let mut states: Box<RuleStates> = kept.unwrap_or_default();
        self.is_in_run = true;
        let outcome = work(self, &mut states);
        self.rules = Some(states);
        self.is_in_run = false;
        outcome
    }
}

impl<'a> Passes<'a> {
    fn new(
        states: &'a mut [State],
        places: &'a [u32],
        lanes: &'a mut Lanes,
        max_rows: Option<usize>,
    ) -> Self {
        Self {
            states,
            places,
            lanes,
            backoff: None,
            max_rows,
            is_full: false,
            failed: None,
            total: Tally::default(),
        }
    }
}

struct Run<'a> {
    passes: Passes<'a>,
    limits: &'a Limits,
    iterations: Vec<Iteration>,
    /// The version of the graph at which the callbacks were last offered every match afresh.
    offered_all_at: Option<usize>,
}

impl Run<'_> {
    fn finish(
        mut self,
        graph: &mut EGraph,
        callbacks: &mut dyn Callbacks,
        stop: Stop,
    ) -> Outcome<Saturation> {
        let (max_rows, skipped_folds) = (self.limits.max_rows, graph.counts().skipped_folds);
        (0..self.passes.places.len())
            .for_each(|place| self.passes.state(place).tally = Tally::default());
        graph.blamed = None;
        graph.budget = Budget {
            deadline: self.limits.time_limit.and_then(|limit| Instant::now().checked_add(limit)),
            rows: max_rows.map(|rows| rows.saturating_add(rows / ROWS_PER_SPARE_ROW)),
            sweeps: max_rows.map(|rows| rows.max(LEAST_SWEEPS)),
            ..Budget::default()
        };
        let mut outcome = self.iterate(graph, callbacks, stop);
        if let Err(Error::Contradiction { .. }) = outcome {
            graph.ignore_further_contradictions();
            outcome = graph.close_with_folds(stop).and(outcome);
        }
        graph.budget = Budget::default();
        graph.forget_origins();
        let report = Saturation {
            stop: outcome.clone().unwrap_or(StopReason::Failed),
            rules: self.rule_stats(graph),
            iterations: self.iterations,
            skipped: self.passes.total.skipped + graph.counts().skipped_folds - skipped_folds,
        };
        match outcome {
            Ok(_) => Ok(report),
            Err(error) => {
                Err(Box::new(Failure { error, rule: self.passes.failed.or(graph.blamed), report }))
            }
        }
    }

    fn iterate(
        &mut self,
        graph: &mut EGraph,
        callbacks: &mut dyn Callbacks,
        stop: Stop,
    ) -> Result<StopReason> {
        let rebuild = |graph: &mut EGraph, stop: Stop| graph.rebuild(stop).map(drop);
        // The version of the graph that an iteration left as it was, and why it did.
        let mut idle = None;
        let mut cut = within_budget(graph, stop, rebuild)?;
        self.offer_all_again(graph.version());
        loop {
            if callbacks.is_done(graph)? {
                return Ok(StopReason::Until);
            } else if cut.is_none() {
                cut = within_budget(graph, stop, rebuild)?;
            }
            if let Some(reason) = cut {
                return Ok(reason);
            } else if self.passes.is_full
                || self.limits.max_rows.is_some_and(|most| graph.num_rows() > most)
            {
                return Ok(StopReason::MaxRows);
            } else if let Some((_, reason)) =
                idle.filter(|&(version, _)| version == graph.version())
            {
                return Ok(reason);
            } else if self.limits.max_iterations.is_some_and(|most| self.iterations.len() >= most) {
                return Ok(StopReason::MaxIterations);
            } else if graph.budget.is_out_of_time() {
                return Ok(StopReason::TimeLimit);
            }

            let (started, version, before) = (Instant::now(), graph.version(), self.passes.total);
            let outcome =
                within_budget(graph, stop, |graph, stop| self.iteration(graph, callbacks, stop));
            let iteration = Iteration {
                rows: graph.num_rows(),
                classes: graph.num_classes(),
                seconds: started.elapsed().as_secs_f64(),
                matches: self.passes.total.matches - before.matches,
                changes: self.passes.total.changes - before.changes,
                resting: self.passes.backoff.as_ref().map_or(0, Backoff::num_resting),
            };
            self.iterations.push(iteration);
            cut = outcome?;
            self.passes.backoff.iter_mut().for_each(Backoff::tick);
            // If rules still rest, each has more matches than the row limit allows for.
            idle = Some((
                version,
                if iteration.resting == 0 { StopReason::Saturated } else { StopReason::MaxRows },
            ));
            callbacks.on_iteration(graph, &iteration)?;
            poll(stop)?;
        }
    }

    /// Goes on until the graph changes, or no rule could change it.
    fn iteration(
        &mut self,
        graph: &mut EGraph,
        callbacks: &mut dyn Callbacks,
        stop: Stop,
    ) -> Result<()> {
        let version = graph.version();
        loop {
            self.passes.run(graph, callbacks, stop)?;
            if graph.version() != version || self.passes.is_full {
                return Ok(());
            } else if self
                .passes
                .backoff
                .as_mut()
                .is_some_and(|backoff| backoff.skip_ahead(version))
            {
                continue;
            } else if self.offered_all_at == Some(version)
                || !callbacks.has_looked()
                || !self.offer_all_again(version)
            {
                return Ok(());
            }
        }
    }

    /// A callback may answer differently now, though a match is the same. False if there is none.
    fn offer_all_again(&mut self, version: usize) -> bool {
        let mut has_callbacks = false;
        for place in 0..self.passes.places.len() {
            let state = self.passes.state(place);
            if state.bound.rule.has_callback() {
                (state.matcher.seen, has_callbacks) = (0, true);
            }
        }
        self.offered_all_at = Some(version);
        has_callbacks
    }

    fn rule_stats(&self, graph: &EGraph) -> Vec<RuleStats> {
        let states = self.passes.places.iter().map(|&place| &self.passes.states[place as usize]);
        let mut unindexed: Option<HashSet<(u32, usize)>> = None;
        let stats = states.map(|State { bound, matcher, tally, .. }| {
            let (mut stats, parts) = (RuleStats::from(*tally), &bound.rule.0);
            for (atom, &relation) in
                parts.query.atoms.iter().zip(matcher.relations()).filter(|_| tally.matches == 0)
            {
                let relation = &graph.index().relations[relation as usize];
                if let Head::Operator(op) = atom.head
                    && !relation.has_ever_had_tuples()
                    && !unindexed
                        .get_or_insert_with(|| unindexed_heads(graph))
                        .contains(&(relation.schema.op, relation.schema.arity))
                    && let head = (parts.operators[op as usize].clone(), relation.schema.arity)
                    && !stats.missing.contains(&head)
                {
                    stats.missing.push(head);
                }
            }
            stats
        });
        stats.collect()
    }
}

/// The operator and arity of each row that the index lacks: the newest, and any that is subsumed.
fn unindexed_heads(graph: &EGraph) -> HashSet<(u32, usize)> {
    let first =
        if graph.has_subsumed() || graph.index().has_unfilled() { 0 } else { graph.indexed_rows() };
    let (mut heads, mut recent) = (HashSet::new(), [(0, usize::MAX); 64]);
    for row in first..graph.closure().num_rows() {
        let (op, children) = graph.closure().row(Row::from_index(row));
        let head = (op, children.len());
        if std::mem::replace(&mut recent[op as usize % 64], head) != head {
            heads.insert(head);
        }
    }
    heads
}

/// Does `work`, and says which limit cut it short, if one did. The rounds then still run to their
/// end, but what folding or an analysis has left waits for a rebuild after the run.
fn within_budget(
    graph: &mut EGraph,
    stop: Stop,
    work: impl FnOnce(&mut EGraph, Stop) -> Result<()>,
) -> Result<Option<StopReason>> {
    let (mut clock, mut is_stopped) = (graph.budget, false);
    let outcome = work(graph, &mut || {
        is_stopped = stop();
        is_stopped || clock.is_out_of_time()
    });
    graph.budget.ran_out_of_time |= clock.ran_out_of_time;
    if outcome != Err(Error::Interrupted) || is_stopped || !clock.ran_out_of_time {
        outcome?;
    }
    if !graph.budget.is_spent() {
        return Ok(None);
    }
    graph.close_congruence(stop)?;
    graph.name_classes()?;
    Ok(Some(if graph.budget.ran_out_of_time { StopReason::TimeLimit } else { StopReason::MaxRows }))
}
