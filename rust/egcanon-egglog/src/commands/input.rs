//! `input`: reads a table's rows from a file of tab-separated values.

use egcanon::Value;

use super::Runner;
use crate::advice::counted;
use crate::error::{Error, Result};
use crate::files::Purpose;
use crate::scope::Storage;
use crate::sorts::{self, SortId};
use crate::syntax::{Form, Source};

impl Runner<'_, '_> {
    pub(super) fn input(&mut self, table: Form, file: Form) -> Result<()> {
        let (name, file) = (table.name("a table's name")?, file.string("a file's name")?);
        let scope = &mut self.program.scope;
        let id = scope.find_function(name).map_err(Error::catchable)?;
        let function = scope.function(id);
        let arity = function.inputs.len();
        let mut columns = function.inputs.to_vec();
        columns.extend(matches!(function.storage, Storage::Function(_)).then_some(function.output));
        let readable = [SortId::I64, SortId::F64, SortId::STRING, SortId::UNIT];
        if let Some(&other) = columns.iter().find(|sort| !readable.contains(sort)) {
            let other = scope.sorts.name(other);
            let message =
                format!("`input` reads columns of i64, f64 and String, but not of {other}");
            return Err(table.error(message).catchable());
        }
        let source = Source::new(Some(file), &self.program.files.read(file, Purpose::Facts)?);
        // The whole file is read first, so that a bad line leaves the table as it was.
        let values = read_rows(&source, &columns).map_err(Error::catchable)?;
        let mut classes = Vec::new();
        for row in values.chunks(columns.len().max(1)) {
            classes.clear();
            for value in row {
                classes.push(scope.graph.add_leaf(value)?);
            }
            scope.insert_row(id, &classes[..arity], classes.get(arity).copied())?;
        }
        self.rebuild()
    }
}

/// The values of all the rows, end to end.
fn read_rows(source: &Source, columns: &[SortId]) -> Result<Vec<Value>> {
    let start_of = |part: &str| part.as_ptr().addr() - source.text.as_ptr().addr();
    let refuse =
        |part: &str, message| source.error(start_of(part)..start_of(part) + part.len(), message);
    let mut values = Vec::new();
    // In a table of one string, an empty line is the empty string.
    for line in source.text.lines().filter(|line| {
        !line.trim().is_empty() || line.contains('\t') || columns == [SortId::STRING]
    }) {
        let count = line.split('\t').count();
        let lacks_only_unit = count + 1 == columns.len() && columns[count] == SortId::UNIT;
        if count != columns.len() && !lacks_only_unit {
            let wanted = counted(columns.len(), "field");
            return Err(refuse(
                line,
                format!("expected {wanted} with tabs between, but found {count}"),
            ));
        }
        let fields = line.split('\t').map(str::trim).chain([""]);
        for (field, &sort) in fields.zip(columns) {
            let expected = |what| refuse(field, format!("expected {what}, but found `{field}`"));
            values.push(match sort {
                SortId::I64 => Value::Int(field.parse().map_err(|_| expected("an i64"))?),
                SortId::F64 => sorts::float(field.parse().map_err(|_| expected("an f64"))?),
                SortId::STRING => field.into(),
                _ => sorts::UNIT,
            });
        }
    }
    Ok(values)
}
