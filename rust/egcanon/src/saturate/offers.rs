//! Offers matches to the caller's guards and right sides.

use std::rc::Rc;
use std::time::Instant;

use super::apply::{Applier, Built};
use super::conditions::Compiled;
use super::lanes::{Lanes, Purpose};
use super::match_list::MatchList;
use super::work::Work;
use super::{Callbacks, Match};
use crate::error::poll;
use crate::tuning::{LANE_ROWS, MAX_ACCEPTED_SIZE};
use crate::{Access, ClassId, EGraph, Error, Result, Stop, memory};

/// Matches that wait to be applied, with the right sides that callbacks made for them.
#[derive(Default)]
struct Accepted {
    matches: MatchList,
    built: Vec<Rc<Built>>,
    /// The rule that the last of those is for.
    last_builder: usize,
    /// One for each match, and for each node that was built.
    size: usize,
}

impl Applier<'_> {
    /// Offers every match to the callbacks before it applies any, while that takes little memory.
    pub fn offer_all(
        &mut self,
        graph: &mut EGraph,
        (work, lanes): (&Work, &mut Lanes),
        callbacks: &mut dyn Callbacks,
        max_rows: usize,
        stop: Stop,
    ) -> Result<()> {
        let mut accepted = Accepted::default();
        lanes.start(work, graph);
        while !self.is_full && !lanes.is_done() {
            lanes.advance(work, self.rules, graph, Purpose::Defer, &mut self.failed)?;
            lanes.add_tallies(self.tallies);
            let offered = callbacks.around_matches(&mut |callbacks| {
                for (rule, words) in
                    lanes.active().iter().flat_map(|lane| lane.stager.deferred.iter())
                {
                    if !self.is_full {
                        self.offer(graph, (rule, words), callbacks, &mut accepted, stop)?;
                    }
                    // A callback may add rows by itself.
                    if graph.num_rows() > max_rows {
                        graph.rebuild(stop)?;
                        self.is_full |= graph.num_rows() > max_rows;
                    }
                }
                poll(stop)
            });
            if offered == Err(Error::Interrupted) {
                // Slow callbacks under a time limit would otherwise never get anything applied.
                let mut polls = 0..LANE_ROWS;
                return self
                    .apply_accepted(graph, accepted, &mut || polls.next().is_none())
                    .and(offered);
            }
            offered?;
            lanes.rebalance(graph);
        }
        self.apply_accepted(graph, accepted, stop)
    }

    fn offer(
        &mut self,
        graph: &mut EGraph,
        (rule, words): (usize, &[u32]),
        callbacks: &mut dyn Callbacks,
        accepted: &mut Accepted,
        stop: Stop,
    ) -> Result<()> {
        poll(stop)?;
        let mut clock = Instant::now();
        if self
            .ask(graph, (rule, words), callbacks, accepted)
            .inspect_err(|_| self.failed = Some(rule))?
        {
            accepted.size += 1;
            accepted.matches.push(rule, words.iter().copied())?;
        }
        self.charge(rule, &mut clock);
        if accepted.size > self.room(graph).clamp(LANE_ROWS, MAX_ACCEPTED_SIZE) {
            self.apply_accepted(graph, std::mem::take(accepted), stop)?;
        }
        Ok(())
    }

    /// Whether the callbacks accept a match. A right side that they build goes into `accepted`.
    fn ask(
        &self,
        graph: &mut EGraph,
        (active, words): (usize, &[u32]),
        callbacks: &mut dyn Callbacks,
        accepted: &mut Accepted,
    ) -> Result<bool> {
        let (rule, ids): (_, &[ClassId]) =
            (&self.rules[active].bound.rule, bytemuck::cast_slice(words));
        let bindings = &ids[1..=rule.variables().len()];
        let found = Match { rule: self.rules[active].place, root: ids[0], bindings };
        if rule.is_guarded() && !callbacks.accepts(graph, found)? {
            return Ok(false);
        }
        if let Some(source) = rule.0.source.as_ref().filter(|source| source.checks_after_guard()) {
            let Compiled { expression, arguments } = &source.condition;
            let arguments = Vec::from_iter(arguments.iter().map(|&variable| bindings[variable]));
            let value = expression.evaluate(&mut Access::Read(graph), &arguments)?;
            if !value.map_or(Ok(false), |value| value.truth())? {
                return Ok(false);
            }
        }
        let Some(source) = rule.0.source.as_ref().filter(|_| rule.is_built()) else {
            return Ok(true);
        };
        let Some(term) = callbacks.build(graph, found)? else { return Ok(false) };
        accepted.size += term.pattern.len();
        // Over variables, a rule's matches often get the same right side, which is compiled once.
        let is_same_rule = std::mem::replace(&mut accepted.last_builder, active) == active;
        let last = accepted.built.last().filter(|last| is_same_rule && last.term == term);
        if let Some(last) = last.cloned() {
            return memory::push(&mut accepted.built, last).map(|()| true);
        }
        let actions = source.actions(&term, |value| Ok(graph.operators_mut().intern(value)?.0));
        let built = Rc::new(Built { actions: actions?, term });
        memory::push(&mut accepted.built, built).map(|()| true)
    }

    fn apply_accepted(&mut self, graph: &mut EGraph, accepted: Accepted, stop: Stop) -> Result<()> {
        graph.close_with_folds(stop)?;
        self.apply_each(graph, &accepted.matches, &accepted.built, stop)?;
        graph.close_with_folds(stop)
    }
}
