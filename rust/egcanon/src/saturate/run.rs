//! The iterations of one saturation, and why they stop.

use std::time::Instant;

use super::apply::{Accepted, Applier};
use super::lanes::{Lanes, Purpose};
use super::scheduler::{self, Backoff, Count};
use super::work::{Job, Work};
use super::{Callbacks, Iteration, Limits, Saturation, Scheduler, StopReason};
use crate::error::poll;
use crate::matching::{Epoch, Index, Plans, Rule};
use crate::tuning::LANE_ROWS;
use crate::{EGraph, Error, Result, Stop};

/// Where one rule stands in a run.
struct Progress {
    plans: Plans,
    /// The last epoch of the index whose matches it has applied in full.
    seen: Epoch,
    backoff: Backoff,
    is_resting: bool,
}

struct Run<'a> {
    progress: Vec<Progress>,
    applier: Applier<'a>,
    lanes: Lanes,
    limits: &'a Limits,
    iterations: Vec<Iteration>,
    /// Whether the next iteration applies every match.
    is_unlimited: bool,
}

pub(super) fn saturate(
    graph: &mut EGraph,
    index: &mut Index,
    rules: &[Rule],
    limits: &Limits,
    callbacks: &mut dyn Callbacks,
    stop: Stop,
) -> Result<Saturation> {
    let deadline = limits.time_limit.and_then(|limit| Instant::now().checked_add(limit));
    let mut progress = Vec::with_capacity(rules.len());
    for rule in rules {
        // A callback may answer differently now, so its rule starts afresh.
        let seen = if rule.has_callback() { 0 } else { index.seen_by(rule) };
        let (plans, backoff) = (Plans::new(rule, index, graph)?, Backoff::new(graph.num_rows()));
        progress.push(Progress { plans, seen, backoff, is_resting: false });
    }
    let mut run = Run {
        progress,
        applier: Applier::new(graph, rules, limits.max_rows.unwrap_or(usize::MAX)),
        lanes: Lanes::default(),
        limits,
        iterations: Vec::new(),
        is_unlimited: limits.scheduler == Scheduler::All,
    };
    let reason = run.iterate(graph, index, callbacks, deadline, stop);
    let seen = rules.iter().zip(run.progress.iter().map(|rule| rule.seen));
    index.remember(seen.filter(|(rule, _)| !rule.has_callback()));
    Ok(Saturation { stop: reason?, iterations: run.iterations, rules: run.applier.stats })
}

impl Run<'_> {
    fn iterate(
        &mut self,
        graph: &mut EGraph,
        index: &mut Index,
        callbacks: &mut dyn Callbacks,
        deadline: Option<Instant>,
        stop: Stop,
    ) -> Result<StopReason> {
        // The version of the graph whose matches have all been applied, if there is one.
        let mut searched = None;
        let bounds = Bounds { deadline, rows: self.applier.fold_ceiling };
        let rebuild = |graph: &mut EGraph, stop: Stop| graph.rebuild(stop).map(drop);
        let mut cut = bounds.run(graph, stop, rebuild)?;
        loop {
            if callbacks.is_done(graph)? {
                return Ok(StopReason::Until);
            } else if cut.is_none() {
                cut = bounds.run(graph, stop, rebuild)?;
            }
            if let Some(reason) = cut {
                return Ok(reason);
            }
            let (rows, count) = (graph.num_rows(), self.iterations.len());
            if self.applier.is_full || self.limits.max_rows.is_some_and(|most| rows > most) {
                return Ok(StopReason::MaxRows);
            } else if searched == Some(graph.version()) {
                return Ok(StopReason::Saturated);
            } else if self.limits.max_iterations.is_some_and(|most| count >= most) {
                return Ok(StopReason::MaxIterations);
            } else if bounds.is_late() {
                return Ok(StopReason::TimeLimit);
            }

            let (started, version, before) = (Instant::now(), graph.version(), self.totals());
            cut = bounds
                .run(graph, stop, |graph, stop| self.iteration(graph, index, callbacks, stop))?;
            let after = self.totals();
            let iteration = Iteration {
                rows: graph.num_rows(),
                classes: graph.num_classes(),
                seconds: started.elapsed().as_secs_f64(),
                matches: after[0] - before[0],
                changes: after[1] - before[1],
                resting: self.progress.iter().filter(|rule| rule.is_resting).count(),
            };
            self.iterations.push(iteration);
            searched = (iteration.resting == 0).then_some(version);
            self.is_unlimited =
                self.limits.scheduler == Scheduler::All || graph.version() == version;
            callbacks.on_iteration(graph, &iteration)?;
            poll(stop)?;
        }
    }

    fn totals(&self) -> [u64; 2] {
        let stats = self.applier.stats.iter();
        stats.fold([0, 0], |[matches, changes], s| [matches + s.matches, changes + s.changes])
    }

    fn iteration(
        &mut self,
        graph: &mut EGraph,
        index: &mut Index,
        callbacks: &mut dyn Callbacks,
        stop: Stop,
    ) -> Result<()> {
        let Self { progress, applier, lanes, is_unlimited, .. } = self;
        let (rules, number) = (applier.rules, self.iterations.len());
        let touched = graph.watch_facts(rules.iter().any(Rule::has_callback));
        graph.touch(&touched);
        graph.update_index(index, stop)?;
        for rule in progress.iter_mut() {
            rule.is_resting = !*is_unlimited && rule.backoff.is_resting(number);
            rule.plans.choose(index, if rule.is_resting { index.epoch() } else { rule.seen });
        }
        index.update_keys(&graph.workers())?;

        let mut counts = vec![Count::NEEDLESS; rules.len()];
        if !*is_unlimited {
            let mut work = Work::default();
            for (place, Progress { plans, backoff, .. }) in progress.iter().enumerate() {
                let bounds = plans.searches(index).map(|search| search.most_matches());
                if bounds.fold(0, u64::saturating_add) > backoff.limit {
                    counts[place] = Count::up_to(backoff.limit);
                    plans.searches(index).for_each(|search| work.push(place, Job::Search(search)));
                }
            }
            scheduler::count(&work, (rules, &mut applier.stats), &mut counts, lanes, graph, stop)?;
        }

        let (mut with_callbacks, mut plain) = (Work::default(), Work::default());
        for (place, (rule, count)) in progress.iter_mut().zip(&counts).enumerate() {
            let work = if rules[place].has_callback() { &mut with_callbacks } else { &mut plain };
            if count.allowance.is_none() {
                rule.backoff.rest(number);
                rule.is_resting = true;
            } else if let Some(found) = count.found(&rules[place]) {
                work.push(place, found);
            } else {
                rule.plans.searches(index).for_each(|s| work.push(place, Job::Search(s)));
            }
        }

        let before: Vec<u64> = applier.stats.iter().map(|stats| stats.matches).collect();
        run_callbacks(&with_callbacks, lanes, applier, graph, callbacks, stop)?;
        lanes.start(&plain, graph);
        while !applier.is_full && !lanes.is_done() {
            lanes.advance(&plain, rules, graph, Purpose::Stage(applier.room(graph)))?;
            applier.count(lanes.active());
            applier.apply_batch(graph, lanes.active(), stop)?;
            lanes.rebalance(graph);
            poll(stop)?;
        }
        graph.rebuild(stop)?;

        for ((rule, stats), before) in progress.iter_mut().zip(&applier.stats).zip(before) {
            if !rule.is_resting && !applier.is_full {
                rule.seen = index.epoch();
            }
            if *is_unlimited {
                rule.backoff.ran_unlimited(stats.matches - before);
            }
        }
        Ok(())
    }
}

/// Offers every match to the callbacks before it applies any, while that takes little memory.
fn run_callbacks(
    work: &Work,
    lanes: &mut Lanes,
    applier: &mut Applier,
    graph: &mut EGraph,
    callbacks: &mut dyn Callbacks,
    stop: Stop,
) -> Result<()> {
    let mut accepted = Accepted::default();
    lanes.start(work, graph);
    while !applier.is_full && !lanes.is_done() {
        lanes.advance(work, applier.rules, graph, Purpose::Stage(0))?;
        applier.count(lanes.active());
        let offered = callbacks.around_matches(&mut |callbacks| {
            lanes.active().iter().try_for_each(|lane| {
                applier.offer(graph, &lane.stager.deferred, callbacks, &mut accepted, stop)
            })?;
            poll(stop)
        });
        if offered == Err(Error::Interrupted) {
            // Slow callbacks under a time limit would otherwise never get anything applied.
            let mut polls = 0..LANE_ROWS;
            applier.apply_accepted(graph, accepted, &mut || polls.next().is_none())?;
            return offered;
        }
        offered?;
        lanes.rebalance(graph);
    }
    applier.apply_accepted(graph, accepted, stop)
}

/// The limits that can cut a rebuild short.
#[derive(Clone, Copy)]
struct Bounds {
    deadline: Option<Instant>,
    rows: usize,
}

impl Bounds {
    fn is_late(self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Does `work`, and says which limit cut it short, if one did. The rounds then still run to
    /// their end, but what folding or an analysis has left waits for the next rebuild.
    fn run(
        self,
        graph: &mut EGraph,
        stop: Stop,
        work: impl FnOnce(&mut EGraph, Stop) -> Result<()>,
    ) -> Result<Option<StopReason>> {
        let (mut is_late, mut is_stopped) = (false, false);
        graph.limit_folds(Some(self.rows));
        let outcome = work(graph, &mut || {
            (is_late, is_stopped) = (self.is_late(), stop());
            is_late || is_stopped
        });
        graph.limit_folds(None);
        let is_cut = is_late || graph.num_rows() >= self.rows;
        if outcome != Err(Error::Interrupted) || is_stopped || !is_cut {
            return outcome.map(|()| None);
        }
        graph.close(stop)?;
        graph.name_classes()?;
        Ok(Some(if is_late { StopReason::TimeLimit } else { StopReason::MaxRows }))
    }
}
