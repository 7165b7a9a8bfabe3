//! Brings the analysis's values up to date, children first.
//!
//! Rows wait in levels, by the heights of their children, and a sweep goes up through the levels.
//! A level works out all of its rows before it changes any class. So the outcome doesn't depend on
//! the order within a level, or on rows that were queued for nothing: both can depend on a race.

use std::collections::BTreeMap;

use super::{Absorbed, Analyser, UNKNOWN};
use crate::egraph::retries::{Call, Retries};
use crate::error::poll;
use crate::ids::{Id, Leader, Row};
use crate::tuning::{ANALYSIS_RESULTS_KEPT, LOOKAHEAD, ROWS_PER_CALLBACK_POLL};
use crate::{EGraph, OpId, Result, Stop, memory};

struct Spread<'a> {
    graph: &'a mut EGraph,
    analyser: &'a mut Analyser,
    levels: BTreeMap<u32, Vec<Row>>,
}

impl EGraph {
    /// No round may be pending. Whatever a failure or the budget cuts short stays queued.
    pub(in crate::egraph) fn spread_values(&mut self, stop: Stop) -> Result<()> {
        let rows = self.closure.num_rows();
        let Some(mut analyser) = self.classes.analyser.take_if(|a| !a.is_settled(rows)) else {
            return Ok(());
        };
        let mut spread = Spread { graph: self, analyser: &mut analyser, levels: BTreeMap::new() };
        let mut outcome = spread.run(stop);
        spread.analyser.stale.extend(spread.levels.into_values().flatten());
        if analyser.is_settled(rows) {
            analyser.origins.clear();
            analyser.retries = Retries::default();
            analyser.has_waiting_rows &= analyser.classes_with_values < self.num_classes();
            if analyser.values.size() > ANALYSIS_RESULTS_KEPT + 2 * rows {
                outcome = outcome.and(self.collect_values(&mut analyser));
            }
        }
        self.classes.analyser = Some(analyser);
        outcome
    }

    fn collect_values(&mut self, analyser: &mut Analyser) -> Result<()> {
        let new_words = analyser.values.collect(analyser.states.iter().map(|state| state.word))?;
        let valued = analyser.states.iter_mut().filter(|state| state.word != u32::NONE);
        valued.for_each(|state| state.word = new_words[state.word as usize]);
        self.snapshot.data.renumber(|word| new_words[word as usize]);
        Ok(())
    }
}

impl Spread<'_> {
    fn run(&mut self, stop: Stop) -> Result<()> {
        let (rows, states) = (self.graph.closure.num_rows(), &mut self.analyser.states);
        memory::reserve(states, rows - states.len())?;
        states.resize(rows, UNKNOWN);
        self.join_absorbed()?;
        self.queue_new_rows()?;
        while let Some(&row) = self.analyser.stale.last() {
            self.queue(row)?;
            self.analyser.stale.pop();
        }
        let (mut next, mut made, mut visited) = (0, Vec::new(), 0);
        loop {
            self.queue_parents()?;
            let Some((&level, _)) = self.levels.range(next..).next() else {
                if self.levels.is_empty() || self.graph.budget.is_out_of_sweeps() {
                    return Ok(());
                }
                next = 0;
                continue;
            };
            let rows = self.levels.remove(&level).unwrap_or_default();
            let outcome = self.visit(level, &rows, &mut made, &mut visited, stop);
            if outcome != Ok(true) {
                self.levels.insert(level, rows);
                return outcome.map(drop);
            }
            rows.iter().for_each(|row| _ = self.analyser.is_queued.remove(row.index()));
            next = level + 1;
        }
    }

    fn join_absorbed(&mut self) -> Result<()> {
        self.analyser.absorbed.reverse();
        let outcome = (|| {
            while let Some(&Absorbed { row, state, is_older, rule }) = self.analyser.absorbed.last()
            {
                let class = self.graph.leader_of(row);
                let Analyser { values, states, retries, .. } = &mut *self.analyser;
                let own = states[class.index()].word;
                let word = if is_older {
                    values.merge(state.word, own)
                } else {
                    values.merge(own, state.word)
                };
                let word = retries.judge(Call::Join([own, state.word]), word);
                let word =
                    word.inspect_err(|_| self.graph.blamed = rule.map(|rule| rule as usize))?;
                states[class.index()].height = states[class.index()].height.min(state.height);
                self.analyser.classes_with_values -= usize::from(state.word != u32::NONE);
                self.assign(class, word.unwrap_or(own))?;
                self.analyser
                    .unpublished
                    .iter_mut()
                    .try_for_each(|list| memory::push(list, class))?;
                self.analyser.absorbed.pop();
            }
            Ok(())
        })();
        self.analyser.absorbed.reverse();
        outcome
    }

    /// A row comes after a row of each of its children, unless it is from an unordered image.
    fn queue_new_rows(&mut self) -> Result<()> {
        let closure = &self.graph.closure;
        // Runs of rows mostly have one level, and looking it up would cost more than all the rest.
        let (mut run, mut run_level, last) = (Vec::new(), 0, closure.num_rows().saturating_sub(1));
        for row in (self.analyser.first_new_row..closure.num_rows()).map(Row::from_index) {
            self.prefetch_states(Row::from_index((row.index() + LOOKAHEAD / 4).min(last)));
            let Some(level) = self.level_of(row) else {
                self.analyser.has_waiting_rows = true;
                continue;
            };
            let height = &mut self.analyser.states[self.graph.leader_of(row).index()].height;
            *height = if *height == u32::NONE { level } else { *height };
            if closure.is_live(row) && self.analyser.is_queued.insert(row.index()) {
                if level != run_level && !run.is_empty() {
                    self.levels.entry(run_level).or_default().append(&mut run);
                }
                run_level = level;
                run.push(row);
            }
        }
        self.levels.entry(run_level).or_default().append(&mut run);
        self.analyser.first_new_row = closure.num_rows();
        Ok(())
    }

    /// Prefetches what is known of a row's class and of its first two children.
    #[inline]
    fn prefetch_states(&self, row: Row) {
        let (closure, states) = (&self.graph.closure, &self.analyser.states);
        closure.row(row).1.take(2).for_each(|child| memory::prefetch(states, child));
        memory::prefetch(states, closure.parent(row));
        memory::prefetch(&self.graph.classes.least, closure.parent(row));
    }

    #[inline]
    fn level_of(&self, row: Row) -> Option<u32> {
        let heights = self.graph.closure.row(row).1.map(|c| self.analyser.states[c.index()].height);
        heights.max().map_or(Some(0), |height| height.checked_add(1))
    }

    /// Puts a row, whose bit in `is_queued` is set, in its level.
    #[inline]
    fn queue(&mut self, row: Row) -> Result<()> {
        if let Some(level) = self.level_of(row) {
            return memory::push(self.levels.entry(level).or_default(), row);
        }
        self.analyser.is_queued.remove(row.index());
        self.analyser.has_waiting_rows = true;
        Ok(())
    }

    fn queue_parents(&mut self) -> Result<()> {
        let (graph, changed) = (&*self.graph, &mut self.analyser.changed);
        changed.iter_mut().for_each(|class| *class = graph.leader_of(class.row()));
        changed.sort_unstable();
        changed.dedup();
        for class in std::mem::take(changed) {
            let parents = graph.closure.parents(class).filter(|&row| graph.closure.is_live(row));
            let parents = parents.filter(|row| self.analyser.is_queued.insert(row.index()));
            self.analyser.stale.extend(parents);
        }
        while let Some(&row) = self.analyser.stale.last() {
            self.queue(row)?;
            self.analyser.stale.pop();
        }
        Ok(())
    }

    /// Works out a level's rows, and merges them into their classes. False if time ran out.
    fn visit(
        &mut self,
        level: u32,
        rows: &[Row],
        made: &mut Vec<(Row, Leader, u32)>,
        visited: &mut usize,
        stop: Stop,
    ) -> Result<bool> {
        let mut words = Vec::new();
        made.clear();
        memory::reserve(made, rows.len())?;
        for (index, &row) in rows.iter().enumerate() {
            *visited += 1;
            if visited.is_multiple_of(ROWS_PER_CALLBACK_POLL) {
                poll(stop)?;
                if self.graph.budget.is_out_of_time() {
                    return Ok(false);
                }
            }
            let ahead = |distance: usize| rows[(index + distance).min(rows.len() - 1)];
            self.graph.closure.prefetch_row(ahead(LOOKAHEAD / 2));
            self.prefetch_states(ahead(LOOKAHEAD / 4));
            let (graph, Analyser { values, states, retries, .. }) =
                (&*self.graph, &mut *self.analyser);
            let (op, children) = graph.closure.row(row);
            words.clear();
            if graph.is_commutative(op) {
                let mut children: Vec<Leader> = children.collect();
                children.sort_unstable_by_key(|&child| graph.id_of(child));
                words.extend(children.iter().map(|child| states[child.index()].word));
            } else {
                words.extend(children.map(|child| states[child.index()].word));
            }
            let word = match words.contains(&u32::NONE) {
                true => Ok(None),
                false => retries.judge(
                    Call::Make(op),
                    values.make(op, graph.operators.value(OpId(op)), &words),
                ),
            };
            match word {
                Ok(Some(word)) => made.push((row, graph.leader_of(row), word)),
                Ok(None) => self.analyser.has_waiting_rows = true,
                Err(error) => return Err(self.blame(row, error)),
            }
        }
        for (index, &(row, class, word)) in made.iter().enumerate() {
            let Analyser { values, states, retries, .. } = &mut *self.analyser;
            memory::prefetch(states, made[(index + LOOKAHEAD / 2).min(made.len() - 1)].1);
            let state = &mut states[class.index()];
            state.height = if state.height == u32::NONE { level } else { state.height };
            match retries.judge(Call::Join([state.word, word]), values.merge(state.word, word)) {
                Ok(word) => word.map_or(Ok(()), |word| self.assign(class, word))?,
                Err(error) => return Err(self.blame(row, error)),
            }
        }
        Ok(true)
    }

    #[inline]
    fn assign(&mut self, class: Leader, word: u32) -> Result<()> {
        let analyser = &mut *self.analyser;
        let old = std::mem::replace(&mut analyser.states[class.index()].word, word);
        if old == word {
            return Ok(());
        }
        analyser.classes_with_values += usize::from(old == u32::NONE);
        if old != u32::NONE || analyser.has_waiting_rows {
            memory::push(&mut analyser.changed, class)?;
        }
        analyser.unpublished.iter_mut().try_for_each(|list| memory::push(list, class))
    }

    #[cold]
    fn blame(&mut self, row: Row, error: crate::Error) -> crate::Error {
        let origins = &self.analyser.origins;
        let after = origins.partition_point(|&(first, _)| first <= row);
        self.graph.blamed = after.checked_sub(1).map(|place| origins[place].1 as usize);
        error
    }
}
