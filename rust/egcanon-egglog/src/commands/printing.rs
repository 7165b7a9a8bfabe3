//! The commands that print, or write a file.

use egcanon::{ClassId, Value};

use super::{Runner, usage};
use crate::error::{Error, Result};
use crate::files::Purpose;
use crate::limits::MAX_PRINTED_BYTES;
use crate::program::Program;
use crate::report;
use crate::scope::{Meaning, Storage};
use crate::sorts::SortId;
use crate::syntax::{Form, options, split_options};

impl Runner<'_, '_> {
    fn emit(&mut self, text: String, file: Option<&str>) -> Result<()> {
        match (file, &mut self.print) {
            (Some(file), _) => self.program.files.write(file, Purpose::Other, &text)?,
            (None, Some(print)) => print(&text),
            (None, None) if self.output.is_empty() => self.output = text,
            (None, None) => self.output.push_str(&text),
        }
        Ok(())
    }

    fn prepare_printer(&mut self, sorts: &[SortId], root: Option<ClassId>) -> Result<()> {
        let Program { scope, printer, .. } = &mut *self.program;
        printer.prepare(scope, sorts, root, &mut || self.watch.should_stop())
    }

    /// A class's cheapest term, if it has one. The printer must be prepared.
    fn best_text(&mut self, class: ClassId, sort: SortId) -> Result<Option<String>> {
        let Program { scope, printer, .. } = &mut *self.program;
        let Some(term) = printer.best(scope, class, sort) else { return Ok(None) };
        let mut text = String::new();
        printer.write(&mut text, term)?;
        Ok(Some(text))
    }

    /// Evaluates an expression, and prepares the printer for its class.
    fn root(&mut self, command: Form, expression: Form) -> Result<(SortId, ClassId)> {
        let term = self.evaluate(command, expression)?;
        let (sort, mut class) = self.class(term)?;

        let scope = &self.program.scope;
        if let Some((_, table)) = scope.leader_tables.iter().find(|table| table.0 == sort)
            && let Meaning::Function(table) = scope.meanings.get(*table)
            && *scope.function(table).inputs == [sort, sort]
            && let Some(row) = scope.rows_of(table).chunks(3).rfind(|row| row[1] == class)
        {
            class = row[2];
        }
        self.prepare_printer(&[sort], Some(class))?;
        Ok((sort, class))
    }

    fn extract_line(&mut self, command: Form, expression: Form) -> Result<String> {
        let (sort, class) = self.root(command, expression)?;
        let text = self.best_text(class, sort)?.ok_or_else(|| {
            expression.blame(Error::run(
                "nothing can be extracted: each term of this class has a part that is subsumed, \
                 deleted or `:unextractable`",
            ))
        })?;
        Ok(text + "\n")
    }

    pub(super) fn extract(&mut self, command: Form, rest: &[Form]) -> Result<()> {
        let (expression, count) = match *rest {
            [expression] => (expression, 0),
            [expression, count] => {
                let role = "the number of variants";
                let term =
                    self.act(command, |check| check.expression_of(count, SortId::I64, role))?;
                match *self.program.evaluator.value(term) {
                    Value::Int(count @ 0..) => (expression, count.try_into().unwrap_or(usize::MAX)),
                    _ => return Err(count.blame(Error::run(format!("{role} can't be negative")))),
                }
            }
            _ => return Err(usage(command, "(extract EXPR)` or `(extract EXPR VARIANTS)")),
        };
        if count == 0 {
            let line = self.extract_line(command, expression)?;
            return self.emit(line, None);
        }
        let (sort, class) = self.root(command, expression)?;
        let Program { scope, printer, .. } = &mut *self.program;
        let mut text = String::from("(\n");
        for term in printer.variants(scope, class, sort, count) {
            text.push_str("   ");
            printer.write(&mut text, term)?;
            text.push('\n');
        }
        self.emit(text + ")\n", None)
    }

    pub(super) fn output(&mut self, command: Form, file: Form, expressions: &[Form]) -> Result<()> {
        let file = file.string("a file's name")?;
        let lines = expressions.iter().map(|&expression| self.extract_line(command, expression));
        let text = lines.collect::<Result<String>>()?;
        self.program.files.write(file, Purpose::Facts, &text)
    }

    pub(super) fn print_function(&mut self, command: Form, rest: &[Form]) -> Result<()> {
        let (name, count, options) = match split_options(rest) {
            (&[name], options) => (name, u64::MAX, options),
            (&[name, count], options) => (name, count.count("a number of rows")?, options),
            _ => return Err(usage(command, "(print-function TABLE COUNT? OPTION...)")),
        };
        let (mut file, mut is_csv) = (None, false);
        for (key, values) in options {
            match (key.text, values, values.first().and_then(|value| value.as_name())) {
                (":file", [name], _) => file = Some(&**name.string("a file's name")?),
                (":mode", [_], Some(mode)) if ["csv", "default"].contains(&mode.text) => {
                    is_csv = mode.text == "csv";
                }
                _ => return Err(key.bad_option(&[":file STRING", ":mode csv|default"])),
            }
        }
        let scope = &self.program.scope;
        let id = scope.find_function(name.name("a table's name")?).map_err(Error::catchable)?;
        let (function, rows) = (scope.function(id).clone(), scope.rows_of(id));
        let is_relation = matches!(function.storage, Storage::Relation(..));
        let mut sorts = function.inputs.to_vec();
        sorts.extend((!is_relation && function.output != SortId::UNIT).then_some(function.output));
        self.prepare_printer(&sorts, None)?;

        let mut text = String::from(if is_csv { "" } else { "(\n" });
        let arity = function.inputs.len();
        for row in rows.chunks(1 + arity).take(count.try_into().unwrap_or(usize::MAX)) {
            self.watch.poll()?;
            let mut fields = vec![function.name.to_string()];
            for (&class, &sort) in row[1..].iter().chain(&row[..1]).zip(&sorts) {
                fields.push(self.best_text(class, sort)?.unwrap_or_else(unextractable));
            }
            let call = format!("({})", fields[..=arity].join(" "));
            // To egglog a relation is a constructor, and a row's value is its cheapest term.
            if is_relation {
                let has_term =
                    row[0] == self.program.scope.present && !fields[1..].contains(&unextractable());
                fields.push(if has_term { call.clone() } else { unextractable() });
            }
            text += &match fields.get(arity + 1) {
                _ if is_csv => {
                    fields.iter().map(|field| csv_field(field)).collect::<Vec<_>>().join(",") + "\n"
                }
                Some(output) => format!("   {call} -> {output}\n"),
                None => format!("   {call}\n"),
            };
            if text.len() > MAX_PRINTED_BYTES {
                return Err(Error::run(format!("this would print over {MAX_PRINTED_BYTES} bytes")));
            }
        }
        self.emit(text + if is_csv { "" } else { ")\n" }, file)
    }

    pub(super) fn print_size(&mut self, command: Form, rest: &[Form]) -> Result<()> {
        let scope = &self.program.scope;
        let text = match rest {
            [] => {
                let lines =
                    scope.sizes().into_iter().map(|(name, size)| format!("({name} {size})"));
                format!("({})\n", lines.collect::<Vec<_>>().join("\n "))
            }
            [name] => {
                let table = name.name("a table's name")?;
                scope.find_function(table).map_err(Error::catchable)?;
                let size = scope.sizes().into_iter().find(|(name, _)| *name == table.text);
                let hidden = || name.error(format!("`{}` is hidden", table.text)).catchable();
                format!("{}\n", size.ok_or_else(hidden)?.1)
            }
            _ => return Err(usage(command, "(print-size)` or `(print-size TABLE)")),
        };
        self.emit(text, None)
    }

    pub(super) fn print_stats(&mut self, rest: &[Form]) -> Result<()> {
        let rules = self.program.report();
        match options(rest)?[..] {
            [] => self.emit(report::as_text(&rules), None),
            [(key, [file])] if key.text == ":file" => {
                self.emit(report::as_json(&rules), Some(file.string("a file's name")?))
            }
            [.., (key, _)] => Err(key.bad_option(&[":file STRING"])),
        }
    }
}

fn unextractable() -> String {
    "Unextractable".into()
}

fn csv_field(field: &str) -> String {
    if field.contains([',', '"', '\n', '\r']) {
        format!("\"{}\"", field.replace('"', "\"\""))
    } else {
        field.into()
    }
}
