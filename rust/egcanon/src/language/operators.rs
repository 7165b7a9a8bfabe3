//! Numbers a graph's operators.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::Value;
use crate::error::refuse;
use crate::{ClassId, Error, MAX_ID, OpId, Result, memory};

/// What [`Operators::value`] gives for an id that has no operator.
static UNKNOWN: Value = Value::Operator(OpId(u32::MAX));

/// Gives each distinct value an operator id: the least that is free. Ids are never taken back.
///
/// ```
/// let mut operators = egcanon::Operators::default();
/// let plus = operators.intern(&"+".into())?;
/// assert_eq!(operators.find(&"+".into())?, Some(plus));
/// assert_eq!(operators.value(plus).to_string(), "+");
/// # Ok::<(), egcanon::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Operators {
    /// The operators below the least free id.
    dense: Vec<Value>,
    /// Those above it. Only an image's ids have gaps.
    sparse: HashMap<OpId, Value>,
    /// The hash is kept so that growing the table doesn't hash every value again.
    by_value: HashTable<(u64, OpId)>,
    hasher: DefaultHashBuilder,
    /// Each integer from 0 to four times the number of operators, as that was when it was interned.
    /// Those that number things can be millions, and an array spares a cache miss for each.
    by_integer: Vec<Option<OpId>>,
    /// For the first of several operators that have one name, the second.
    namesakes: HashMap<OpId, OpId>,
}

impl Operators {
    /// The id of an operator, which is given one if it is new.
    #[inline]
    pub fn intern(&mut self, value: &Value) -> Result<OpId> {
        if let Some(op) = self.find(value)? {
            return Ok(op);
        }
        let op = self.least_free_id();
        self.store(op, value.clone(), true)?;
        Ok(op)
    }

    /// The id of an operator, if it has one. A name that two operators have is an error.
    #[inline]
    pub fn find(&self, value: &Value) -> Result<Option<OpId>> {
        match *value {
            Value::Operator(op) if self.get(op).is_some() => return Ok(Some(op)),
            Value::Operator(OpId(id)) => refuse!("this graph has no operator {id}"),
            Value::Class(ClassId(id)) => {
                refuse!("class {id} can't be an operator; for the number, write `int(id)`")
            }
            _ => {}
        }
        self.unambiguous(self.first_with(value))
    }

    /// As [`intern`](Self::intern), for a name, which is copied only if it is new.
    #[inline]
    pub fn intern_text(&mut self, text: &str) -> Result<OpId> {
        self.find_text(text)?.map_or_else(|| self.intern(&text.into()), Ok)
    }

    /// As [`find`](Self::find), for a name.
    #[inline]
    pub fn find_text(&self, text: &str) -> Result<Option<OpId>> {
        let is_it = |&(_, op): &(u64, OpId)| self.value(op).as_text() == Some(text);
        self.unambiguous(self.by_value.find(self.hasher.hash_one(text), is_it).map(|&(_, op)| op))
    }

    #[inline]
    fn unambiguous(&self, found: Option<OpId>) -> Result<Option<OpId>> {
        let Some(op) = found else { return Ok(None) };
        if let Some(other) = self.namesakes.get(&op) {
            let value = self.value(op);
            refuse!(
                "operators {} and {} of the starting image are both named {value}; \
                 say which with `graph.operator(id)`",
                op.0,
                other.0
            );
        }
        Ok(Some(op))
    }

    /// A new operator that prints as `value`, but that no look-up by value finds.
    pub fn fresh(&mut self, value: Value) -> Result<OpId> {
        let op = self.least_free_id();
        self.store(op, value, false)?;
        Ok(op)
    }

    /// Gives an operator the id that it has in an image or a saved graph.
    pub fn define(&mut self, op: OpId, value: Value) -> Result<()> {
        let first = self.first_with(&value);
        self.store(op, value, first.is_none())?;
        if let Some(first) = first {
            self.namesakes.entry(first).or_insert(op);
        }
        Ok(())
    }

    /// As [`define`](Self::define), for an operator that no look-up by value finds.
    pub fn define_fresh(&mut self, op: OpId, value: Value) -> Result<()> {
        self.store(op, value, false)
    }

    /// The operator with this id, if there is one.
    #[inline]
    pub fn get(&self, op: OpId) -> Option<&Value> {
        self.dense.get(op.0 as usize).or_else(|| self.sparse.get(&op))
    }

    /// The operator with this id. An unknown id gives a value that is no number.
    #[inline]
    pub fn value(&self, op: OpId) -> &Value {
        self.get(op).unwrap_or(&UNKNOWN)
    }

    /// Whether the operator's leaf is a constant.
    #[inline]
    pub fn is_number(&self, op: OpId) -> bool {
        self.value(op).is_number()
    }

    /// The number of operators.
    pub fn len(&self) -> usize {
        self.dense.len() + self.sparse.len()
    }

    /// Whether there is no operator.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Each operator, by ascending id.
    pub fn iter(&self) -> impl Iterator<Item = (OpId, &Value)> {
        let mut sparse: Vec<_> = self.sparse.iter().map(|(&op, value)| (op, value)).collect();
        sparse.sort_unstable_by_key(|&(op, _)| op);
        (0..).map(OpId).zip(&self.dense).chain(sparse)
    }

    fn least_free_id(&self) -> OpId {
        OpId(self.dense.len() as u32)
    }

    #[inline]
    fn first_with(&self, value: &Value) -> Option<OpId> {
        if let Some(&Some(op)) = as_index(value).and_then(|index| self.by_integer.get(index)) {
            return Some(op);
        }
        let hash = self.hasher.hash_one(value);
        let is_it = |&(other, op): &(u64, OpId)| other == hash && self.value(op) == value;
        self.by_value.find(hash, is_it).map(|&(_, op)| op)
    }

    fn store(&mut self, op: OpId, value: Value, is_found_by_value: bool) -> Result<()> {
        if op.0 > MAX_ID {
            refuse!("op is {}, but ids run from 0 to {MAX_ID}", op.0);
        }
        if self.get(op).is_some() {
            refuse!("operator {} is defined twice", op.0);
        }
        let index = as_index(&value).filter(|&index| is_found_by_value && index / 4 <= self.len());
        let hash = (is_found_by_value && index.is_none()).then(|| self.hasher.hash_one(&value));
        let more = index.map_or(0, |index| (index + 1).saturating_sub(self.by_integer.len()));
        memory::reserve(&mut self.by_integer, more)?;
        self.by_value.try_reserve(1, |&(hash, _)| hash).map_err(|_| Error::OutOfMemory)?;
        if op == self.least_free_id() {
            memory::reserve(&mut self.dense, 1 + self.sparse.len())?;
            self.dense.push(value);
            while let Some(next) = self.sparse.remove(&self.least_free_id()) {
                self.dense.push(next);
            }
        } else {
            self.sparse.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
            self.sparse.insert(op, value);
        }
        if let Some(hash) = hash {
            self.by_value.insert_unique(hash, (hash, op), |&(hash, _)| hash);
        } else if let Some(index) = index {
            self.by_integer.resize(self.by_integer.len() + more, None);
            self.by_integer[index] = Some(op);
        }
        Ok(())
    }
}

#[inline]
fn as_index(value: &Value) -> Option<usize> {
    if let Value::Int(number) = *value { number.try_into().ok() } else { None }
}

#[test]
fn an_integer_has_one_id_whether_it_came_early_or_late() {
    let (mut rng, mut operators) = (fastrand::Rng::with_seed(0), Operators::default());
    let mut ids = HashMap::new();
    operators.fresh(Value::Int(0)).unwrap();
    for number in (0..5000).map(|_| rng.i64(-20..2000)) {
        assert_eq!(operators.find(&number.into()), Ok(ids.get(&number).copied()));
        let op = operators.intern(&number.into()).unwrap();
        assert_eq!((op, operators.value(op)), (*ids.entry(number).or_insert(op), &number.into()));
    }
}
