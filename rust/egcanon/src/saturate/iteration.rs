//! One pass over the rules: finds their new matches, and applies them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::active::{Active, Count};
use super::apply::Applier;
use super::lanes::{Lanes, Purpose, lanes_for};
use super::report::Tally;
use super::scheduler::{Backoff, ceiling};
use super::states::State;
use super::work::{Job, Work};
use super::{Callbacks, Rule};
use crate::error::poll;
use crate::matching::Cursor;
use crate::support::workers::pieces;
use crate::table::{Index, sort_tuples};
use crate::tuning::{MAX_KEPT_WORDS, MOST_GROWTH, ROWS_PER_SPARE_ROW, TRIAL_GRAIN, WAVE_RULES};
use crate::{EGraph, Error, Result, Stop, memory};

/// What the passes of a run share.
pub(super) struct Passes<'a> {
    pub states: &'a mut [State],
    /// The place in `states` of each of the run's rules.
    pub places: &'a [u32],
    pub lanes: &'a mut Lanes,
    pub backoff: Option<Backoff>,
    pub max_rows: Option<usize>,
    /// Whether the row limit has left a match out.
    pub is_full: bool,
    /// The rule, by its place in the run, that the last error came from.
    pub failed: Option<usize>,
    /// Of all rules, so far.
    pub total: Tally,
}

impl Passes<'_> {
    pub fn state(&mut self, place: usize) -> &mut State {
        &mut self.states[self.places[place] as usize]
    }

    /// Applies the new matches of the rules that aren't resting, and rebuilds.
    pub fn run(
        &mut self,
        graph: &mut EGraph,
        callbacks: &mut dyn Callbacks,
        stop: Stop,
    ) -> Result<()> {
        graph.update_index(stop)?;
        let (len, wave) = (self.places.len(), self.wave(graph));
        graph.is_in_iteration = true;
        let outcome = pieces(len, wave).try_for_each(|places| match self.is_full {
            true => Ok(()),
            false => self.run_wave(graph, places, callbacks, stop),
        });
        graph.is_in_iteration = false;
        outcome.and_then(|()| graph.rebuild(stop).map(drop))
    }

    /// How many rules to search for before their matches are applied. A small graph's matches go
    /// in rule by rule, so if it may fill up, searching for the later rules could be wasted.
    fn wave(&self, graph: &EGraph) -> usize {
        let may_fill = self.max_rows.is_some_and(|most| most / MOST_GROWTH < graph.num_rows());
        let is_plain = |&state: &u32| self.states[state as usize].bound.is_plain;
        match may_fill && lanes_for(graph) == 1 && self.places.iter().all(is_plain) {
            true => graph.workers().scaled(WAVE_RULES),
            false => self.places.len().max(1),
        }
    }

    fn run_wave(
        &mut self,
        graph: &mut EGraph,
        places: Range<usize>,
        callbacks: &mut dyn Callbacks,
        stop: Stop,
    ) -> Result<()> {
        let mut rules = self.wake(graph, places);
        if rules.is_empty() {
            return Ok(());
        }
        let (epoch, mut tallies) = (graph.index().epoch(), vec![Tally::default(); rules.len()]);
        let applied = self
            .search(graph, &mut rules, stop)
            .and_then(|()| self.apply(graph, &rules, &mut tallies, callbacks, stop));
        for (number, (Active { place, mut matcher, seconds, .. }, mut tally)) in
            rules.into_iter().zip(tallies).enumerate()
        {
            matcher.clear();
            if applied.as_ref().is_ok_and(|applied| applied[number]) && !self.is_full {
                matcher.seen = epoch;
            }
            tally.seconds += seconds;
            self.total += tally;
            let state = self.state(place);
            state.matcher = matcher;
            state.tally += tally;
        }
        applied.map(drop)
    }

    fn wake(&mut self, graph: &EGraph, places: Range<usize>) -> Vec<Active> {
        let (mut rules, mut has_objects) = (Vec::new(), None);
        for (place, &state) in places.clone().zip(&self.places[places]) {
            let State { bound, matcher, .. } = &mut self.states[state as usize];
            if matcher.is_blocked(graph)
                || self.backoff.as_ref().is_some_and(|backoff| backoff.is_resting(place))
            {
                continue;
            }
            let Rule(parts) = &bound.rule;
            matcher.seen = if parts.is_naive { 0 } else { matcher.seen };
            if matcher.may_match(&parts.query, graph) {
                let may_meet_objects =
                    bound.reads_facts && *has_objects.get_or_insert_with(|| graph.has_objects());
                let limit = match &self.backoff {
                    Some(backoff) => backoff.limit(place),
                    None if bound.is_collected => ceiling(self.max_rows),
                    None => u64::MAX,
                };
                let (calls_out, matcher) =
                    (bound.calls_out || may_meet_objects, std::mem::take(matcher));
                rules.push(Active {
                    place,
                    bound: Arc::clone(bound),
                    calls_out,
                    matcher,
                    limit,
                    seconds: 0.0,
                });
            }
        }
        rules
    }

    /// Runs the small searches, and plans the others.
    fn search(&mut self, graph: &mut EGraph, rules: &mut [Active], stop: Stop) -> Result<()> {
        let (workers, index) = (graph.workers(), graph.index_mut());
        rules.iter_mut().try_for_each(|rule| {
            let parts = &rule.bound.rule.0;
            rule.matcher.choose(&parts.query, &parts.guesses, index, &workers)
        })?;
        index.update_keys(&workers)?;
        let shared: &EGraph = graph;
        let try_small = |rules: &mut [Active], cursor: &mut Cursor, failed: &mut Option<usize>| {
            let mut clock = Instant::now();
            cursor.memo.forget();
            rules.iter_mut().try_for_each(|rule| {
                let tried =
                    rule.matcher.try_small(&rule.bound.rule.0.query, shared, cursor, rule.limit);
                let started = std::mem::replace(&mut clock, Instant::now());
                rule.seconds += (clock - started).as_secs_f64();
                tried.inspect_err(|_| *failed = Some(rule.place))
            })
        };
        let may_share =
            workers.shares(rules.len(), TRIAL_GRAIN) && !rules.iter().any(|rule| rule.calls_out);
        if may_share {
            let chunks = rules.chunks_mut(workers.scaled(TRIAL_GRAIN));
            workers.try_map(chunks, |rules| try_small(rules, &mut Cursor::default(), &mut None))?;
        } else {
            for rules in rules.chunks_mut(TRIAL_GRAIN) {
                try_small(rules, &mut self.lanes.trials, &mut self.failed)?;
                poll(stop)?;
            }
        }
        for rule in rules.iter_mut().filter(|rule| rule.matcher.has_large()) {
            let started = Instant::now();
            rule.matcher.plan_large(&rule.bound.rule.0.query, graph, !rule.calls_out)?;
            rule.seconds += started.elapsed().as_secs_f64();
            poll(stop)?;
        }
        graph.index_mut().update_keys(&workers)
    }

    /// Returns whether each rule's matches were let through.
    fn apply(
        &mut self,
        graph: &mut EGraph,
        rules: &[Active],
        tallies: &mut [Tally],
        callbacks: &mut dyn Callbacks,
        stop: Stop,
    ) -> Result<Vec<bool>> {
        let index = Arc::clone(graph.index());
        let counts = self.count(graph, &index, rules, tallies, stop)?;
        let [mut offered, mut calling_out, mut plain] = [(); 3].map(|()| Work::default());
        let mut postpones = false;
        for (number, (rule, count)) in rules.iter().zip(&counts).enumerate() {
            let work = match rule.bound.rule.has_callback() {
                true => &mut offered,
                false if rule.calls_out => &mut calling_out,
                false => &mut plain,
            };
            let (width, before) = (rule.query().outputs.len(), work.len());
            if count.allowance.is_none() {
                match &mut self.backoff {
                    Some(backoff) => backoff.rest(rule.place, graph.version()),
                    None => self.is_full = true,
                }
                continue;
            }
            let words = count.kept.as_ref().unwrap_or(&rule.matcher.found);
            work.push(number, Job::Found { words, width }, rule.calls_out);
            if count.kept.is_none() {
                rule.push_searches(number, &index, work);
            }
            postpones |= rule.bound.must_precede_unions && work.len() > before;
        }

        // Half of the spare rows are kept for the leaves that a rebuild's folds add.
        let max_rows = self.max_rows.unwrap_or(usize::MAX);
        let spare = (max_rows / ROWS_PER_SPARE_ROW) >> usize::from(graph.has_folds());
        let mut applier = Applier::new(rules, tallies, max_rows.saturating_add(spare), postpones);
        let mut outcome = Ok(());
        if offered.len() > 0 {
            outcome = applier.offer_all(graph, (&offered, self.lanes), callbacks, max_rows, stop);
        }
        for work in [&calling_out, &plain].into_iter().filter(|work| work.len() > 0) {
            outcome = outcome.and_then(|()| self.stage_all(graph, work, &mut applier, stop));
        }
        // A match that was applied keeps its subsumption, even if time has run out since.
        if matches!(outcome, Ok(()) | Err(Error::Interrupted)) {
            outcome = applier.finish(graph, &mut || false).and(outcome);
        }
        self.is_full |= applier.is_full;
        self.failed = applier.failed.map(|rule| rules[rule].place);
        outcome.map(|()| counts.iter().map(|count| count.allowance.is_some()).collect())
    }

    fn stage_all(
        &mut self,
        graph: &mut EGraph,
        work: &Work,
        applier: &mut Applier,
        stop: Stop,
    ) -> Result<()> {
        self.lanes.start(work, graph);
        while !applier.is_full && !self.lanes.is_done() {
            let may_stage = graph.takes_staged_rows() && !applier.postpones();
            let purpose =
                if may_stage { Purpose::Stage(applier.room(graph)) } else { Purpose::Defer };
            self.lanes.advance(work, applier.rules, graph, purpose, &mut applier.failed)?;
            self.lanes.add_tallies(applier.tallies);
            applier.apply_batch(graph, self.lanes.active(), stop)?;
            applier.is_full |= graph.num_waiting_entries() as u64 > ceiling(self.max_rows);
            self.lanes.rebalance(graph);
            poll(stop)?;
        }
        Ok(())
    }

    /// Counts the matches of the large searches that may be over their rule's limit, and gives up
    /// on each rule that is. It keeps them while that takes little memory, so that nothing is
    /// searched for twice, and always for a rule that [is collected](super::bound::Bound::is_collected).
    fn count(
        &mut self,
        graph: &EGraph,
        index: &Index,
        rules: &[Active],
        tallies: &mut [Tally],
        stop: Stop,
    ) -> Result<Vec<Count>> {
        let (mut work, mut counts) = (Work::default(), Vec::with_capacity(rules.len()));
        for (number, rule) in rules.iter().enumerate() {
            let allowance = rule
                .limit
                .checked_sub((rule.matcher.found.len() / rule.query().outputs.len()) as u64);
            let most = || {
                rule.matcher
                    .large_searches(rule.query(), index)
                    .map(|s| s.most_matches())
                    .fold(0, u64::saturating_add)
            };
            let is_counted = allowance.is_some_and(|left| {
                rule.bound.is_collected
                    || (rule.limit < u64::MAX && rule.matcher.has_large() && most() > left)
            });
            if is_counted {
                rule.push_searches(number, index, &mut work);
            }
            counts.push(Count { allowance, kept: is_counted.then(|| rule.matcher.found.clone()) });
        }
        let (mut room, mut failed) = (graph.workers().scaled(MAX_KEPT_WORDS), None);
        self.lanes.start(&work, graph);
        while !self.lanes.is_done() {
            let advanced =
                self.lanes.advance(&work, rules, graph, Purpose::Count(&counts), &mut failed);
            advanced.inspect_err(|_| self.failed = failed.map(|rule| rules[rule].place))?;
            for lane in self.lanes.active() {
                let mut found = &lane.counted[..];
                for &(number, more) in &lane.tallies {
                    let (count, must_keep) =
                        (&mut counts[number], rules[number].bound.is_collected);
                    let words;
                    (words, found) =
                        found.split_at(more.matches as usize * rules[number].query().outputs.len());
                    tallies[number].seconds += more.seconds;
                    count.allowance =
                        count.allowance.and_then(|left| left.checked_sub(more.matches));
                    match &mut count.kept {
                        Some(kept)
                            if count.allowance.is_some() && (must_keep || words.len() <= room) =>
                        {
                            memory::reserve(kept, words.len())?;
                            kept.extend_from_slice(words);
                            room = room.saturating_sub(words.len());
                        }
                        kept => room += kept.take().map_or(0, |words| words.len()),
                    }
                }
            }
            self.lanes.rebalance(graph);
            poll(stop)?;
        }
        for (rule, count) in
            rules.iter().zip(&mut counts).filter(|(rule, _)| rule.bound.is_collected)
        {
            let mut kept = count.kept.iter_mut();
            kept.try_for_each(|words| {
                sort_tuples(words, rule.query().outputs.len(), &graph.workers())
            })?;
        }
        Ok(counts)
    }
}
