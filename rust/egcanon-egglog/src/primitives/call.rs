//! What a running primitive can do with the graph: read a container, and make one.
//!
//! Inside a container, an item is in its *stored* form: its class if the graph has it. Only a
//! query can meet a value that the graph lacks, since it may not add one. That value then stands
//! for itself, so two stored forms are equal exactly if their values are.

use std::any::Any;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use egcanon::{Access, Object, Value};
use egcanon::{ClassId, Container, EGraph, Error, OpId, Result};

use super::Context;
use crate::sorts::{SortId, Sorts, UNIT};

/// The most items in a container. A multiset's repeats count.
const MAX_ITEMS: usize = 1 << 24;

pub(super) type Run = fn(&mut Call, &[Value]) -> Result<Option<Value>>;

/// What a primitive needs to know of its signature when it runs.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// The sort of the primitive's family, and what it holds at even and at odd places.
    pub this: SortId,
    pub items: [SortId; 2],
    /// The rows of its result, if that is a container.
    pub op: OpId,
    pub form: Option<Container>,
}

impl Layout {
    pub fn new(sorts: &Sorts, this: SortId, output: SortId) -> Self {
        let items = sorts.kind(this).items().unwrap_or([this; 2]);
        let (op, form) = (sorts.op(output).unwrap_or_default(), sorts.kind(output).normal_form());
        Self { this, items, op, form }
    }
}

pub(super) struct Call<'a, 'g> {
    pub access: &'a mut Access<'g>,
    pub layout: &'a Layout,
    pub context: Context,
    /// How many applications of function values are under way.
    pub depth: usize,
}

impl Call<'_, '_> {
    /// An action is first tried on a graph that it can only read. This error has it run again.
    pub fn needs_to_write() -> Error {
        Error::Failed("a primitive can't change the graph here".into())
    }

    pub fn writable(&mut self) -> Result<&mut EGraph> {
        self.access.writable().ok_or_else(Self::needs_to_write)
    }

    fn class_or(&self, class: Option<ClassId>, lacking: impl FnOnce() -> Value) -> Result<Value> {
        match class {
            Some(class) => Ok(Value::Class(class)),
            None if self.context.writes => Err(Self::needs_to_write()),
            None => Ok(lacking()),
        }
    }

    /// The stored form of a register.
    pub fn store(&mut self, value: &Value) -> Result<Value> {
        if matches!(value, Value::Class(_) | Value::Object(_)) {
            return Ok(value.clone());
        }
        let class = self.access.leaf(value)?;
        self.class_or(class, || value.clone())
    }

    pub fn store_all(&mut self, values: &[Value]) -> Result<Vec<Value>> {
        values.iter().map(|value| self.store(value)).collect()
    }

    /// The register for a stored form.
    pub fn load(&self, stored: &Value, sort: SortId) -> Value {
        match *stored {
            Value::Class(class) if sort.is_base() => self.access.graph().leaf_value(class).clone(),
            _ => stored.clone(),
        }
    }

    /// The register for an item at `place` in a container of the primitive's family.
    pub fn load_item(&self, stored: &Value, place: usize) -> Value {
        self.load(stored, self.layout.items[place % 2])
    }

    /// A container's operator and items.
    pub fn open(&self, container: &Value) -> (OpId, Vec<Value>) {
        if let Value::Class(class) = *container {
            let (op, items) = self.access.graph().row_of(class);
            return (op, items.into_iter().map(Value::Class).collect());
        }
        let lacking = container.as_object::<Lacking>().expect("the value is a container");
        (lacking.op, lacking.items.clone())
    }

    pub fn items(&self, container: &Value) -> Vec<Value> {
        self.open(container).1
    }

    /// The items of a set or multiset, in the order in which egglog's primitives go through them.
    pub fn ordered_items(&self, container: &Value) -> Vec<Value> {
        let mut items = self.items(container);
        if let SortId::I64 | SortId::BOOL = self.layout.items[0] {
            items.sort_by(|a, b| order(&self.load_item(a, 0), &self.load_item(b, 0)));
        }
        items
    }

    /// The primitive's result: the container of these stored items. In a map, a later entry wins.
    pub fn make(&mut self, mut items: Vec<Value>) -> Result<Option<Value>> {
        check_length(items.len())?;
        match self.layout.form {
            Some(Container::Multiset) => items.sort_by(order),
            Some(Container::Set) => {
                items.sort_by(order);
                items.dedup();
            }
            Some(Container::Map) => {
                let mut entries: Vec<_> = items.rchunks(2).collect();
                entries.sort_by(|a, b| order(&a[0], &b[0]));
                entries.dedup_by(|a, b| a[0] == b[0]);
                items = entries.concat();
            }
            _ => {}
        }
        let op = self.layout.op;
        let class = match classes(&items) {
            Some(children) => self.access.row(op, &children)?,
            None => None,
        };
        self.class_or(class, || Value::Object(Arc::new(Lacking { op, items }))).map(Some)
    }
}

/// The classes of stored forms, if the graph has them all.
pub(super) fn classes(stored: &[Value]) -> Option<Vec<ClassId>> {
    let class = |item: &Value| if let Value::Class(class) = *item { Some(class) } else { None };
    stored.iter().map(class).collect()
}

pub(super) fn check_length(length: usize) -> Result<usize> {
    if length > MAX_ITEMS {
        let text = format!("a container would have {length} items, and the limit is {MAX_ITEMS}");
        return Err(Error::Failed(text));
    }
    Ok(length)
}

/// An arbitrary but fixed order. As in egglog, it has classes by age, and small natural numbers by
/// value and before the negative ones.
pub(super) fn order(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Class(a), Value::Class(b)) => a.cmp(b),
        (Value::Class(_), _) => Ordering::Less,
        (_, Value::Class(_)) => Ordering::Greater,
        (Value::Int(a), Value::Int(b)) => a.cast_unsigned().cmp(&b.cast_unsigned()),
        (Value::Int(_), _) => Ordering::Less,
        (_, Value::Int(_)) => Ordering::Greater,
        _ => a.to_string().cmp(&b.to_string()),
    }
}

/// The result of a primitive that only succeeds or fails.
pub(super) fn holds(condition: bool) -> Result<Option<Value>> {
    Ok(condition.then_some(UNIT))
}

pub(super) fn count(count: usize) -> Result<Option<Value>> {
    Ok(Some(Value::Int(count as i64)))
}

/// An i64 as a place or a length, unless it is negative.
pub(super) fn natural(value: &Value) -> Option<usize> {
    if let Value::Int(number) = *value { number.try_into().ok() } else { None }
}

/// A container that a query has computed, and that the graph has no row for.
#[derive(Debug, PartialEq, Hash)]
struct Lacking {
    op: OpId,
    items: Vec<Value>,
}

impl fmt::Display for Lacking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl Object for Lacking {
    fn exact_hash(&self) -> u64 {
        hash(self)
    }

    fn is_same(&self, other: &dyn Object) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
