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
        let mut leaves = Leaves::new(&columns)?;
        for (number, column) in columns.into_iter().enumerate() {
            for (row, cell) in rows.iter_mut().skip(place(number)).step_by(width).enumerate() {
                if row % ROWS_PER_POLL == 0 && stop() {
                    return Err(egcanon::Error::Interrupted.into());
                }
                let value = column.get(row);
                *cell = match sorts[number].admit(&value) {
                    Some(value) => ClassId(leaves.place_of(&value, &mut scope.graph)?),
                    None => class_in(&value).expect("the column is checked"),
                };
            }
        }
        let leaves = add_rows(&mut scope.graph, leaves.ops, &[], stop)?;
        for number in (0..sorts.len()).filter(|&number| sorts[number].is_base()) {
            let cells = rows.iter_mut().skip(place(number)).step_by(width);
            cells.for_each(|cell| *cell = leaves[cell.0 as usize]);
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

/// The operators of the leaves that some columns need. Adding those together, and each integer's
/// only once, spares most of the cache misses.
struct Leaves {
    ops: Vec<u32>,
    /// Each integer's place in `ops`. Integers often count things, and then index an array.
    by_offset: Vec<u32>,
    least: i64,
    by_hash: HashMap<i64, u32>,
}

impl Leaves {
    const UNSEEN: u32 = u32::MAX;

    fn new(columns: &[Column]) -> Result<Self> {
        let (mut least, mut most, mut count) = (i64::MAX, i64::MIN, 0);
        for column in columns {
            let Column::Ints(numbers) = column else { continue };
            numbers.iter().for_each(|&n| (least, most) = (least.min(n), most.max(n)));
            count += numbers.len() as u64;
        }
        let span = Some(most.abs_diff(least)).filter(|&span| span < count);
        let by_offset = memory::filled(span.map_or(0, |span| span as usize + 1), Self::UNSEEN)?;
        Ok(Self { ops: Vec::new(), by_offset, least, by_hash: HashMap::new() })
    }

    #[inline]
    fn place_of(&mut self, value: &Value, graph: &mut EGraph) -> egcanon::Result<u32> {
        let mut unseen = Self::UNSEEN;
        let place = match *value {
            Value::Int(number) => {
                let offset = usize::try_from(number.wrapping_sub(self.least)).ok();
                match offset.and_then(|offset| self.by_offset.get_mut(offset)) {
                    Some(place) => place,
                    None => {
                        self.by_hash.try_reserve(1).map_err(|_| egcanon::Error::OutOfMemory)?;
                        self.by_hash.entry(number).or_insert(Self::UNSEEN)
                    }
                }
            }
            _ => &mut unseen,
        };
        if *place == Self::UNSEEN {
            *place = self.ops.len() as u32;
            memory::push(&mut self.ops, graph.operators_mut().intern(value)?.0)?;
        }
        Ok(*place)
    }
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
