//! An egglog program: its graph, its declarations, and the ways in.

use std::sync::Arc;
use std::time::Instant;

use egcanon::extract::{Extracted, Method};
use egcanon::{ClassId, EGraph, Primitive, Stop, Value, Workers};

use crate::advice;
use crate::check::Terms;
use crate::commands::{Evaluator, Runner};
use crate::error::{Error, Result};
use crate::files::Files;
use crate::options::Options;
use crate::printer::Printer;
use crate::report::{RuleReport, Tally};
use crate::scope::{FunctionId, Meaning, Scope};
use crate::sorts::SortId;
use crate::syntax::Symbols;

/// An egglog program, which takes its commands a text at a time.
///
/// It stays usable after any error, and the commands before the one that failed stand.
pub struct Program {
    pub(crate) scope: Scope,
    pub(crate) symbols: Symbols,
    pub(crate) files: Files,
    pub(crate) terms: Terms,
    pub(crate) evaluator: Evaluator,
    pub(crate) printer: Printer,
    /// What each `push` saved, and how many levels it stands for.
    pushed: Vec<(Scope, u64)>,
    /// The rules' work that `pop` has undone.
    popped_work: Tally,
}

impl Program {
    /// An empty program, which may use no files.
    pub fn new(workers: Workers) -> Result<Self> {
        Ok(Self {
            scope: Scope::new(workers)?,
            symbols: Symbols::default(),
            files: Files::default(),
            terms: Terms::default(),
            evaluator: Evaluator::default(),
            printer: Printer::default(),
            pushed: Vec::new(),
            popped_work: Tally::default(),
        })
    }

    /// Says which files the program's commands may use.
    pub fn set_files(&mut self, files: Files) {
        self.files = files;
    }

    /// Adds a primitive, or another overload of one. The sorts go by name.
    ///
    /// It gets and gives a base sort's values as they are, and any other's as [`Value::Class`]. It
    /// must give the same result for the same arguments.
    pub fn add_primitive(
        &mut self,
        name: &str,
        inputs: &[&str],
        output: &str,
        primitive: Arc<dyn Primitive>,
    ) -> Result<()> {
        let scope = &mut self.scope;
        if let Some(what) = self.symbols.find(name).and_then(|symbol| scope.describe(symbol)) {
            return Err(Error::input(format!("`{name}` is already {what}")));
        }
        let find = |name: &&str| {
            let known = scope.sorts.ids().map(|sort| scope.sorts.name(sort));
            scope.sorts.find(name).ok_or_else(|| Error::input(advice::unknown("sort", name, known)))
        };
        let (inputs, output) = (inputs.iter().map(find).collect::<Result<_>>()?, find(&output)?);
        scope.primitives.add(name, inputs, output, primitive);
        Ok(())
    }

    /// Runs more commands, and returns what egglog would print.
    pub fn run(&mut self, text: &str) -> Result<String> {
        self.run_with(text, Options::default())
    }

    /// The same as [`run`](Self::run), with limits and callbacks.
    pub fn run_with(&mut self, text: &str, options: Options) -> Result<String> {
        let file = options.file;
        Runner::new(self, options).run(file, text)
    }

    /// An expression's sort, by name, and its value: a [`Value::Class`] unless the sort is a base
    /// sort. As in a `let`, the rows that it names are added.
    pub fn evaluate(&mut self, text: &str) -> Result<(&str, Value)> {
        let (sort, class) = self.class_of(text)?;
        Ok((self.scope.sorts.name(sort), self.scope.value_of(sort, class)))
    }

    pub(crate) fn class_of(&mut self, text: &str) -> Result<(SortId, ClassId)> {
        Runner::new(self, Options::default()).class_of(text)
    }

    /// What `(print-size)` prints: each table's name and its number of rows, by name.
    pub fn sizes(&mut self) -> Result<Vec<(String, usize)>> {
        self.scope.graph.rebuild(&mut || false)?;
        Ok(self.scope.sizes().into_iter().map(|(name, size)| (name.into(), size)).collect())
    }

    /// Cheap terms for these expressions, under the program's `:cost`, `:unextractable` and
    /// subsumed rows. A search ends by `deadline` with the best that it has.
    pub fn extract(
        &mut self,
        texts: &[&str],
        method: Method,
        deadline: Option<Instant>,
        stop: Stop,
    ) -> Result<Extracted> {
        let roots = texts.iter().map(|text| Ok(self.class_of(text)?.1));
        let (roots, costs) = (roots.collect::<Result<Vec<_>>>()?, self.scope.costs());
        Ok(self.scope.graph.extract(&roots, &costs, method, deadline, stop)?)
    }

    /// Each rule's matches and time, the costliest first.
    pub fn report(&self) -> Vec<RuleReport> {
        let mut work = self.popped_work.clone();
        work.add(&self.scope, None);
        work.into_reports()
    }

    /// The engine's graph, in which a [`Value::Class`] of this program lies.
    pub fn graph(&self) -> &EGraph {
        &self.scope.graph
    }

    pub(crate) fn find_table(&self, name: &str) -> Result<FunctionId> {
        match self.symbols.find(name).map(|symbol| self.scope.meanings.get(symbol)) {
            Some(Meaning::Function(id)) => Ok(id),
            _ => Err(Error::input(advice::unknown("table", name, self.scope.function_names()))),
        }
    }

    pub(crate) fn push(&mut self, levels: u64) -> Result<()> {
        if levels > 0 {
            self.pushed.push((self.scope.try_clone()?, levels));
        }
        Ok(())
    }

    pub(crate) fn pop(&mut self, levels: u64) -> Result<()> {
        let (mut kept, mut left) = (self.pushed.len(), levels);
        let restored = loop {
            match self.pushed[..kept].last_mut() {
                _ if left == 0 => return Ok(()),
                None => return Err(Error::run("this `pop` has no `push` to go back to")),
                Some((_, count)) if *count < left => (kept, left) = (kept - 1, left - *count),
                Some((scope, count)) if *count > left => {
                    let copy = scope.try_clone()?;
                    *count -= left;
                    break copy;
                }
                Some(_) => {
                    kept -= 1;
                    break self.pushed.swap_remove(kept).0;
                }
            }
        };
        self.pushed.truncate(kept);
        self.popped_work.add(&self.scope, Some(&restored));
        self.scope = restored;
        self.printer = Printer::default();
        Ok(())
    }
}
