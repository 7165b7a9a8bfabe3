//! Reads and runs schedules, and the queries of `check` and `:until`.

use std::sync::Arc;

use egcanon::saturate::Rule;

use super::{Runner, usage};
use crate::advice;
use crate::check::{Checker, Position};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MAX_NESTING;
use crate::lower::{self, Matching};
use crate::options::Progress;
use crate::rulesets::{RulesetId, Runnable};
use crate::syntax::{Form, split_options};

pub(super) enum Schedule {
    /// One iteration, unless the query has a match.
    Step { rules: Arc<Runnable>, until: Option<Rule> },
    /// Its parts in turn, up to this many times, while they change something. `seq` and `saturate`
    /// are the least and the greatest count.
    Repeat(u64, Vec<Schedule>),
}

impl Runner<'_, '_> {
    /// The command `(run RULESET? COUNT :until FACT...)`.
    pub(super) fn read_run(&mut self, command: Form, rest: &[Form]) -> Result<Schedule> {
        let (ruleset, count) = match split_options(rest).0 {
            [count] if count.as_name().is_none() => (None, count),
            [ruleset, count] => (Some(*ruleset), count),
            _ => return Err(usage(command, "(run COUNT)` or `(run RULESET COUNT)")),
        };
        let count = count.count("a number of iterations")?;
        Ok(Schedule::Repeat(count, vec![self.read_step(command, ruleset, rest)?]))
    }

    pub(super) fn read_repeat(
        &mut self,
        count: u64,
        parts: &[Form],
        depth: usize,
    ) -> Result<Schedule> {
        let parts = parts.iter().map(|&part| self.read_schedule(part, depth + 1));
        Ok(Schedule::Repeat(count, parts.collect::<Result<_>>()?))
    }

    fn read_schedule(&mut self, form: Form, depth: usize) -> Result<Schedule> {
        if depth > MAX_NESTING {
            return Err(form.error(format!("schedules are nested over {MAX_NESTING} deep")));
        }
        if form.as_name().is_some() {
            return self.read_step(form, Some(form), &[]);
        }
        let (head, rest) = form.call("a schedule")?;
        match (head.text, &rest[..]) {
            ("seq", parts) => self.read_repeat(1, parts, depth),
            ("saturate", parts) => self.read_repeat(u64::MAX, parts, depth),
            ("repeat", [count, parts @ ..]) => {
                self.read_repeat(count.count("a number of repeats")?, parts, depth)
            }
            ("repeat", []) => Err(usage(form, "(repeat COUNT SCHEDULE...)")),
            ("run", rest) => match split_options(rest).0 {
                [] => self.read_step(form, None, rest),
                [ruleset] if ruleset.as_name().is_some() => {
                    self.read_step(form, Some(*ruleset), rest)
                }
                _ => Err(form.error(
                    "in a schedule, this is `(run)` or `(run RULESET)`; for a count, put it in \
                     `(repeat COUNT ...)`",
                )),
            },
            (other, _) => {
                let known = ["seq", "saturate", "repeat", "run"].into_iter();
                Err(head.form.error(advice::unknown("schedule", other, known)))
            }
        }
    }

    /// `rest` ends with the step's options.
    fn read_step(&mut self, form: Form, ruleset: Option<Form>, rest: &[Form]) -> Result<Schedule> {
        let until = match split_options(rest).1[..] {
            [] => None,
            [(key, facts)] if key.text == ":until" => {
                self.read_query(form, facts)?;
                Some(self.lower_query(form, self.program.terms.list.len())?)
            }
            [.., (key, _)] => return Err(key.bad_option(&[":until FACT..."])),
        };
        let scope = &mut self.program.scope;
        let id = match ruleset {
            Some(name) => scope.find_ruleset(name.name("a ruleset's name")?)?,
            None => RulesetId::default(),
        };
        Ok(Schedule::Step { rules: scope.rulesets.runnable(id, &scope.meanings)?, until })
    }

    /// Checks a query, and returns where each of its facts ends among the program's terms.
    fn read_query(&mut self, command: Form, facts: &[Form]) -> Result<Vec<usize>> {
        let program = &mut *self.program;
        let position = Position::Query { reads: true };
        let mut checker = Checker::new(&mut program.scope, &mut program.terms, command, position);
        let ends = facts.iter().map(|&fact| checker.fact(fact).map(|()| checker.len()));
        let ends = ends.collect::<Result<Vec<_>>>()?;
        checker.finish()?;
        Ok(ends)
    }

    fn lower_query(&mut self, command: Form, end: usize) -> Result<Rule> {
        let program = &mut *self.program;
        lower::rule(
            &mut program.scope,
            &mut program.terms,
            command,
            [end, end],
            Matching::Check,
            "",
        )
    }

    fn has_match(&mut self, query: &Rule) -> Result<bool> {
        Ok(self.program.scope.graph.has_match(query, &mut || self.watch.should_stop())?)
    }

    pub(super) fn check(&mut self, command: Form, facts: &[Form]) -> Result<()> {
        let ends = self.read_query(command, facts)?;
        let program = &mut *self.program;
        let missing = lower::look_up_ground_terms(&mut program.scope, &mut program.terms)?;
        if missing.is_none() {
            let query = self.lower_query(command, self.program.terms.list.len())?;
            if self.has_match(&query)? {
                return Ok(());
            }
        }
        let last = facts.len().saturating_sub(1);
        let mut first = missing.map_or(last, |term| ends.partition_point(|&end| end <= term));
        // The first facts alone may leave a variable ungrounded, and then they can't be tried.
        for (place, &end) in ends[..first].iter().enumerate() {
            if let Ok(query) = self.lower_query(command, end)
                && !self.has_match(&query)?
            {
                first = place;
                break;
            }
        }
        let fact = facts.get(first).unwrap_or(&command);
        let together = if first > 0 { " together with the facts before it" } else { "" };
        Err(fact
            .blame(Error::run(format!("check failed: {} has no match{together}", fact.quoted()))))
    }

    /// Returns whether anything changed.
    pub(super) fn run_schedule(&mut self, schedule: &Schedule) -> Result<bool> {
        let (count, parts) = match schedule {
            Schedule::Step { until: Some(query), .. } if self.has_match(query)? => {
                return Ok(false);
            }
            Schedule::Step { rules, .. } => return self.step(rules),
            Schedule::Repeat(count, parts) => (*count, parts),
        };
        for round in 0..count {
            let mut has_changed = false;
            for part in parts {
                has_changed |= self.run_schedule(part)?;
            }
            if !has_changed {
                return Ok(round > 0);
            }
        }
        Ok(count > 0)
    }

    fn step(&mut self, rules: &Runnable) -> Result<bool> {
        self.watch.poll()?;
        let graph = &mut self.program.scope.graph;
        let outcome = graph.step(&rules.set, self.max_rows, &mut || self.watch.should_stop());
        let has_changed = outcome.map_err(|failure| {
            let (rule, error) = (failure.rule, Error::from(failure.error));
            if error.kind != ErrorKind::Interrupted {
                // What the iteration left half done may fail as well, and no later command is to blame.
                _ = graph.rebuild(&mut || self.watch.should_stop());
            }
            match rule {
                Some(rule) if error.kind != ErrorKind::Interrupted => {
                    rules.rules[rule].place.blame(error)
                }
                _ => error,
            }
        })?;
        self.iterations += 1;
        if let Some(progress) = &mut self.progress {
            let rows = graph.num_rows() + graph.num_entries();
            progress(&Progress { iterations: self.iterations, rows, ruleset: &rules.name });
        }
        Ok(has_changed)
    }
}
