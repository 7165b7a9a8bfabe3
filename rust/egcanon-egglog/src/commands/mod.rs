//! Runs commands, each checked just before it runs.

mod actions;
mod declarations;
mod input;
mod printing;
mod rules;
mod schedule;

use egcanon::ClassId;

pub(crate) use self::actions::Evaluator;
use crate::check::{Checker, Position, TermId};
use crate::error::{Error, Result};
use crate::files::Purpose;
use crate::limits::MAX_NESTING;
use crate::options::{Options, Progress, Watch};
use crate::program::Program;
use crate::scope::{Global, Meaning};
use crate::sorts::SortId;
use crate::syntax::{Form, Reader};

/// The commands' names, for suggestions.
pub(crate) const KEYWORDS: &[&str] = &[
    "sort",
    "datatype",
    "datatype*",
    "constructor",
    "relation",
    "function",
    "ruleset",
    "unstable-combined-ruleset",
    "rule",
    "rewrite",
    "birewrite",
    "run",
    "run-schedule",
    "check",
    "fail",
    "extract",
    "push",
    "pop",
    "print-function",
    "print-size",
    "print-stats",
    "include",
    "input",
    "output",
];

/// A command takes about a microsecond, which is too short to ask the caller's `stop` each time.
const COMMANDS_BETWEEN_POLLS: usize = 256;

fn usage(form: Form, written: &str) -> Error {
    form.error(format!("this is written `{written}`"))
}

/// One run of a program.
pub(crate) struct Runner<'p, 'o> {
    program: &'p mut Program,
    watch: Watch<'o>,
    max_rows: Option<usize>,
    progress: Option<&'o mut dyn FnMut(&Progress)>,
    print: Option<&'o mut dyn FnMut(&str)>,
    output: String,
    iterations: u64,
    /// How many `include`s and `fail`s the current command lies in.
    depth: usize,
}

impl<'p, 'o> Runner<'p, 'o> {
    pub fn new(program: &'p mut Program, options: Options<'o>) -> Self {
        let Options { time_limit, max_rows, stop, progress, print, .. } = options;
        let (watch, output) = (Watch::new(stop, time_limit), String::new());
        Self { program, watch, max_rows, progress, print, output, iterations: 0, depth: 0 }
    }

    /// Runs a text's commands, and returns what they print.
    pub fn run(mut self, file: Option<&str>, text: &str) -> Result<String> {
        // A run that was cut short may have left unions for the next one to finish.
        match self.rebuild().and_then(|()| self.run_text(file, text)).and_then(|()| self.rebuild())
        {
            Ok(()) => Ok(self.output),
            Err(error) => Err(self.watch.explain(error).with_output(self.output)),
        }
    }

    /// The sort and class of a text that is one expression. It adds the rows that it names.
    pub fn class_of(mut self, text: &str) -> Result<(SortId, ClassId)> {
        let (mut reader, symbols) = (Reader::new(None, text)?, &mut self.program.symbols);
        reader.next(symbols);
        if let Some(extra) = reader.next(symbols) {
            return Err(extra.error("expected one expression, but here is another"));
        }
        let mut reader = Reader::new(None, text)?;
        let expression =
            reader.next(symbols).ok_or_else(|| Error::input("expected an expression"))?;
        self.rebuild()?;
        let term = self.evaluate(expression, expression)?;
        self.class(term)
    }

    fn run_text(&mut self, file: Option<&str>, text: &str) -> Result<()> {
        let (mut reader, mut count) = (Reader::new(file, text)?, 0);
        while let Some(command) = reader.next(&mut self.program.symbols) {
            count += 1;
            if count % COMMANDS_BETWEEN_POLLS == 0 {
                self.watch.poll().map_err(|error| command.blame(error))?;
            }
            self.command(command).map_err(|error| command.blame(error))?;
        }
        Ok(())
    }

    fn rebuild(&mut self) -> Result<()> {
        self.program.scope.graph.rebuild(&mut || self.watch.should_stop())?;
        Ok(())
    }

    fn command(&mut self, command: Form) -> Result<()> {
        let head = command.head("a command")?;
        if head.text == "let" {
            return self.bind_global(command);
        }
        if !KEYWORDS.contains(&head.text) {
            return self.act(command, |checker| checker.action(command));
        }
        let rest = &command.list("a command")?[1..];
        let Program { scope, symbols, terms, .. } = &mut *self.program;
        match (head.text, rest) {
            ("sort", _) => declarations::sort(scope, command, rest),
            ("datatype", _) => declarations::datatype(scope, command, rest),
            ("datatype*", _) => declarations::datatypes(scope, command, rest),
            ("constructor", _) => declarations::constructor(scope, command, rest),
            ("relation", _) => declarations::relation(scope, command, rest),
            ("function", _) => declarations::function(scope, symbols, terms, command, rest),
            ("ruleset", &[name]) => declarations::ruleset(scope, name, None),
            ("ruleset", _) => Err(usage(command, "(ruleset NAME)")),
            ("unstable-combined-ruleset", [name, parts @ ..]) => {
                declarations::ruleset(scope, *name, Some(parts))
            }
            ("unstable-combined-ruleset", _) => {
                Err(usage(command, "(unstable-combined-ruleset NAME RULESET...)"))
            }
            ("rule", _) => rules::rule(scope, terms, command, rest),
            ("rewrite", _) => rules::rewrite(scope, terms, command, rest, false),
            ("birewrite", _) => rules::rewrite(scope, terms, command, rest, true),
            (keyword, _) => {
                self.rebuild()?;
                self.command_on_graph(command, keyword, rest)
            }
        }
    }

    /// The commands that need a rebuilt graph.
    fn command_on_graph(&mut self, command: Form, keyword: &str, rest: &[Form]) -> Result<()> {
        match (keyword, rest) {
            ("run", _) => {
                let schedule = self.read_run(command, rest)?;
                self.run_schedule(&schedule).map(drop)
            }
            ("run-schedule", _) => {
                let schedule = self.read_repeat(1, rest, 0)?;
                self.run_schedule(&schedule).map(drop)
            }
            ("check", _) => self.check(command, rest),
            ("fail", &[inner]) => match self.nested(|runner| runner.silently(inner)) {
                Ok(()) => Err(Error::run("this command should have failed, but it didn't")),
                Err(error) if error.is_catchable() => Ok(()),
                Err(error) => Err(inner.blame(error)),
            },
            ("fail", _) => Err(usage(command, "(fail COMMAND)")),
            ("push", []) => self.program.push(1),
            ("push", [count]) => self.program.push(count.count("a number of levels")?),
            ("pop", []) => self.program.pop(1),
            ("pop", [count]) => self.program.pop(count.count("a number of levels")?),
            ("push" | "pop", _) => {
                Err(usage(command, &format!("({keyword})` or `({keyword} COUNT)")))
            }
            ("include", [file]) => {
                let name = file.string("a file's name")?;
                let text = self.program.files.read(name, Purpose::Other)?;
                self.nested(|runner| runner.run_text(Some(name), &text))
            }
            ("include", _) => Err(usage(command, "(include \"FILE\")")),
            ("input", &[table, file]) => self.input(table, file),
            ("input", _) => Err(usage(command, "(input TABLE \"FILE\")")),
            ("output", [file, expressions @ ..]) => self.output(command, *file, expressions),
            ("output", _) => Err(usage(command, "(output \"FILE\" EXPR...)")),
            ("extract", _) => self.extract(command, rest),
            ("print-function", _) => self.print_function(command, rest),
            ("print-size", _) => self.print_size(command, rest),
            ("print-stats", _) => self.print_stats(rest),
            _ => unreachable!("every keyword has its command"),
        }
    }

    fn nested(&mut self, run: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.depth == MAX_NESTING {
            return Err(Error::input(format!(
                "`include` and `fail` are nested over {MAX_NESTING} deep; does a file include itself?"
            )));
        }
        self.depth += 1;
        let outcome = run(self);
        self.depth -= 1;
        outcome
    }

    /// Runs a command, and drops what it prints.
    fn silently(&mut self, command: Form) -> Result<()> {
        let (print, length) = (self.print.take(), self.output.len());
        let outcome = self.command(command);
        self.print = print;
        self.output.truncate(length);
        outcome
    }

    /// Checks the terms that `check` reads, and runs them.
    fn act<'a, T>(
        &mut self,
        command: Form<'a>,
        check: impl FnOnce(&mut Checker<'_, 'a>) -> Result<T>,
    ) -> Result<T> {
        let Program { scope, terms, evaluator, .. } = &mut *self.program;
        let mut checker = Checker::new(scope, terms, command, Position::TOP_LEVEL);
        let checked = check(&mut checker)?;
        checker.finish()?;
        evaluator.run(scope, terms, command, &mut || self.watch.should_stop())?;
        Ok(checked)
    }

    fn evaluate(&mut self, command: Form, expression: Form) -> Result<TermId> {
        self.act(command, |checker| checker.expression(expression))
    }

    /// The sort and the leader of a term that has just run, in a rebuilt graph.
    fn class(&mut self, term: TermId) -> Result<(SortId, ClassId)> {
        let Program { scope, terms, evaluator, .. } = &mut *self.program;
        let (sort, class) = (terms.list[term].sort(), evaluator.class(scope, terms, term)?);
        self.rebuild()?;
        Ok((sort, self.program.scope.leader(class)))
    }

    fn bind_global(&mut self, command: Form) -> Result<()> {
        let [_, name, expression] = command.list("a command")?[..] else {
            return Err(usage(command, "(let NAME EXPR)"));
        };
        let name = name.name("the global's name")?;
        self.program.scope.require_free(name)?;
        let term = self.evaluate(command, expression)?;
        let Program { scope, symbols, terms, evaluator, .. } = &mut *self.program;
        let (sort, class) = (terms.list[term].sort(), evaluator.class(scope, terms, term)?);
        scope.meanings.set(name.symbol, Meaning::Global(scope.globals.len() as u32));
        scope.globals.push(Global { name: name.text.into(), sort, class });
        if let Some(stem) = name.text.strip_prefix('$') {
            scope.is_global_stem.set(symbols.intern(stem), true);
        }
        Ok(())
    }
}
