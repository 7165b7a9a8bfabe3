//! Tables as columns: reading them whole, and adding rows in bulk.

use egcanon::{Batch, ClassId, EGraph, OpId, Stop, Value, memory};
use hashbrown::HashMap;

use crate::Program;
use crate::error::{Error, Result};
use crate::primitives::Base;
use crate::scope::{Function, FunctionId, Scope, Storage};
use crate::sorts::SortId;

/// How many values are read between two calls of `stop`.
const ROWS_PER_POLL: usize = 1 << 16;

/// Integers index an array while their range is at most this many times their count.
const SPAN_PER_INTEGER: u64 = 4;

const CHECKED: &str = "the column is checked";

/// One column of a table.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// Of the sort `i64`. [`Program::insert`] also takes it for `f64`, `BigInt` and `BigRat`.
    Ints(Vec<i64>),
    /// Of the sort `f64`.
    Floats(Vec<f64>),
    /// Of a sort of terms, or a container's.
    Classes(Vec<ClassId>),
    /// Of any other sort. [`Program::insert`] takes it for every sort.
    Values(Vec<Value>),
}

impl Column {
    fn len(&self) -> usize {
        match self {
            Self::Ints(items) => items.len(),
            Self::Floats(items) => items.len(),
            Self::Classes(items) => items.len(),
            Self::Values(items) => items.len(),
        }
    }

    /// Its numbers, if they are integers and stay so in this sort.
    fn integers(&self, sort: SortId) -> Option<&[i64]> {
        let Self::Ints(numbers) = self else { return None };
        matches!(sort, SortId::I64 | SortId::BIG_INT | SortId::BIG_RAT).then_some(numbers)
    }

    fn get(&self, row: usize) -> Value {
        match self {
            Self::Ints(items) => Value::Int(items[row]),
            Self::Floats(items) => Value::Float(items[row]),
            Self::Classes(items) => Value::Class(items[row]),
            Self::Values(items) => items[row].clone(),
        }
    }
}

impl Program {
    /// A table's columns, each with the name of its sort: the inputs, and then a function's output
    /// or a constructor's class.
    pub fn table(&mut self, name: &str) -> Result<Vec<(String, Column)>> {
        let id = self.find_table(name)?;
        self.scope.graph.rebuild(&mut || false)?;
        let (scope, rows) = (&self.scope, self.scope.rows_of(id));
        let function = scope.function(id);
        let column = |(place, sort): (usize, SortId)| {
            let classes = rows.chunks(1 + function.inputs.len()).map(|row| row[place]);
            let values = classes.clone().map(|class| scope.graph.leaf_value(class));
            let column = match sort {
                SortId::I64 => Column::Ints(values.map(Base::read).collect()),
                SortId::F64 => Column::Floats(values.map(Base::read).collect()),
                _ if sort.is_base() => Column::Values(values.cloned().collect()),
                _ => Column::Classes(classes.map(|class| scope.leader(class)).collect()),
            };
            (scope.sorts.name(sort).into(), column)
        };
        let has_output = !matches!(function.storage, Storage::Relation(..));
        let output = has_output.then_some((0, function.output));
        Ok((1..).zip(function.inputs.iter().copied()).chain(output).map(column).collect())
    }

    /// Adds rows to a table, given a column for each input and for a function's output.
    ///
    /// For a constructor, gives each row's class. If a value doesn't fit its column, no row is added.
    pub fn insert(
        &mut self,
        name: &str,
        columns: Vec<Column>,
        stop: Stop,
    ) -> Result<Option<Vec<ClassId>>> {
        let id = self.find_table(name)?;
        let scope = &mut self.scope;
        scope.graph.rebuild(stop)?;
        let sorts = scope.check_columns(id, &columns)?;
        let (storage, width) = (scope.function(id).storage, 1 + scope.function(id).inputs.len());
        let count = columns.first().map_or(0, Column::len);
        let mut rows = memory::filled(count * width, scope.present)?;
        // The engine has the output first.
        let place = |column: usize| (column + 1) % width;
        let graph = &mut scope.graph;
        let integers = IntegerRange::add(&columns, &sorts, graph, stop)?;
        for (number, (column, sort)) in columns.into_iter().zip(sorts).enumerate() {
            let cells = rows.iter_mut().skip(place(number)).step_by(width);
            let values = (0..count).map(|row| column.get(row));
            if let (Some(numbers), Some(integers)) = (column.integers(sort), &integers) {
                cells.zip(numbers).for_each(|(cell, &number)| *cell = integers.class_of(number));
            } else if sort.is_base() {
                let values = values.map(|value| sort.admit(&value).expect(CHECKED));
                cells.zip(add_leaves(graph, values, stop)?).for_each(|(cell, leaf)| *cell = leaf);
            } else {
                cells
                    .zip(values)
                    .for_each(|(cell, value)| *cell = class_in(&value).expect(CHECKED));
            }
        }
        let classes = match storage {
            Storage::Relation(table, _) | Storage::Function(table) => {
                scope.graph.set_many(table, &rows)?;
                None
            }
            Storage::Constructor(op) => {
                let mut children = memory::with_capacity(rows.len() - count)?;
                children
                    .extend(rows.chunks(width).flat_map(|row| &row[1..]).map(|id| i64::from(id.0)));
                Some(add_rows(&mut scope.graph, memory::filled(count, op.0)?, &children, stop)?)
            }
        };
        drop(rows);
        scope.graph.rebuild(stop)?;
        Ok(classes)
    }
}

impl Scope {
    /// The sort of each column, once every value is known to fit it.
    fn check_columns(&mut self, id: FunctionId, columns: &[Column]) -> Result<Vec<SortId>> {
        let function = self.function(id);
        let (name, mut sorts) = (function.name.clone(), function.inputs.to_vec());
        if let Storage::Function(_) = function.storage {
            sorts.push(function.output);
        }
        if columns.len() != sorts.len() {
            let names: Vec<_> = sorts.iter().map(|&sort| self.sorts.name(sort)).collect();
            let (names, given) = (names.join(" "), columns.len());
            let text = format!("`{name}` takes a column for each of ({names}), but got {given}");
            return Err(Error::input(text));
        }
        let mut outputs = None;
        for (place, (column, &sort)) in columns.iter().zip(&sorts).enumerate() {
            let (length, first) = (column.len(), columns[0].len());
            if length != first {
                let text = format!("column {place} has {length} rows, but column 0 has {first}");
                return Err(Error::input(format!("`{name}`: {text}")));
            }
            if column.integers(sort).is_some() {
                continue;
            }
            let mut fits = |value: &Value| match class_in(value) {
                _ if sort.is_base() => sort.admit(value).is_some(),
                Some(class) if self.graph.find(class).is_some() => {
                    let outputs = outputs.get_or_insert_with(|| self.constructor_outputs());
                    self.sort_of(class, outputs) == Some(sort)
                }
                _ => false,
            };
            if let Some(row) = (0..length).map(|row| column.get(row)).position(|v| !fits(&v)) {
                let (value, sort) = (column.get(row), self.sorts.name(sort));
                let text =
                    format!("row {row} of column {place} is {value}, not of the sort {sort}");
                return Err(Error::input(format!("`{name}`: {text}")));
            }
        }
        Ok(sorts)
    }

    fn constructor_outputs(&self) -> HashMap<OpId, SortId> {
        let output = |function: &Function| match function.storage {
            Storage::Constructor(op) => Some((op, function.output)),
            _ => None,
        };
        self.functions.iter().filter_map(output).collect()
    }

    /// The sort of a term's or a container's class. It is unknown once all its rows are deleted.
    fn sort_of(&mut self, class: ClassId, outputs: &HashMap<OpId, SortId>) -> Option<SortId> {
        let op = self.graph.row_of(class).0;
        let sort = outputs.get(&op).copied();
        sort.or_else(|| self.sorts.of_container(op, self.graph.operators())).or_else(|| {
            let rows = self.graph.nodes(class, &mut || false).ok()?;
            rows.iter().find_map(|(op, _)| outputs.get(op).copied())
        })
    }
}

/// The classes of integers that lie close together, as those that number things do. An array
/// finds them with far fewer cache misses than a look-up of each in the graph.
struct IntegerRange {
    least: i64,
    by_offset: Vec<ClassId>,
}

impl IntegerRange {
    /// Adds the leaves of the columns' integers, unless they are spread too thinly.
    fn add(
        columns: &[Column],
        sorts: &[SortId],
        graph: &mut EGraph,
        stop: Stop,
    ) -> Result<Option<Self>> {
        let columns = columns.iter().zip(sorts).filter_map(|(column, &sort)| column.integers(sort));
        let (count, numbers) =
            (columns.clone().map(<[i64]>::len).sum::<usize>(), columns.flatten());
        let (least, most) =
            numbers.clone().fold((i64::MAX, i64::MIN), |(a, b), &n| (a.min(n), b.max(n)));
        if most.abs_diff(least) >= SPAN_PER_INTEGER * count as u64 {
            return Ok(None);
        }
        let mut is_used = memory::filled((most - least) as usize + 1, false)?;
        numbers.for_each(|number| is_used[(number - least) as usize] = true);
        let used = (0..is_used.len()).filter(|&offset| is_used[offset]);
        let leaves = add_leaves(graph, used.clone().map(|at| Value::Int(least + at as i64)), stop)?;
        let mut by_offset = memory::filled(is_used.len(), ClassId(0))?;
        used.zip(leaves).for_each(|(offset, leaf)| by_offset[offset] = leaf);
        Ok(Some(Self { least, by_offset }))
    }

    #[inline]
    fn class_of(&self, number: i64) -> ClassId {
        self.by_offset[(number - self.least) as usize]
    }
}

fn add_leaves(
    graph: &mut EGraph,
    values: impl Iterator<Item = Value>,
    stop: Stop,
) -> Result<Vec<ClassId>> {
    let mut ops = Vec::new();
    for value in values {
        if ops.len() % ROWS_PER_POLL == 0 && stop() {
            return Err(egcanon::Error::Interrupted.into());
        }
        memory::push(&mut ops, graph.operators_mut().intern(&value)?.0)?;
    }
    add_rows(graph, ops, &[], stop)
}

/// Adds a row for each operator. They share the children evenly.
fn add_rows(
    graph: &mut EGraph,
    ops: Vec<u32>,
    children: &[i64],
    stop: Stop,
) -> Result<Vec<ClassId>> {
    let arity = children.len().checked_div(ops.len()).unwrap_or(0);
    let child_offsets = &memory::collected((0..ops.len() + 1).map(|row| (row * arity) as u32))?;
    Ok(graph.add_many(Batch { ops: &ops, child_offsets, children, costs: None }, stop)?)
}

/// A class, which may come as its plain number.
fn class_in(value: &Value) -> Option<ClassId> {
    match *value {
        Value::Class(class) => Some(class),
        Value::Int(number) => number.try_into().ok().map(ClassId),
        _ => None,
    }
}
