//! Numbers a graph's operators, which may be any hashable values.

mod names;
mod start;

use egcanon::arithmetic::Number;
use egcanon::{MAX_ID, memory};
use hashbrown::HashMap;
use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyString, PyTuple};

use self::start::Start;
use super::numbers::{self, Bits};
use crate::errors::{InputError, OrRaise};

/// Integer operators of an array are looked up in a table if they are below this.
const SMALL_OPS: usize = 1 << 12;
const UNKNOWN: u32 = u32::MAX;

/// The operators of a starting image, and those added since.
///
/// Strings and machine numbers are found without Python, and the rest by their exact keys.
pub struct Operators {
    entries: HashMap<u32, Entry>,
    texts: HashMap<Box<str>, u32>,
    numbers: HashMap<Bits, u32>,
    others: Py<PyDict>,
    /// Python's `operator_key`.
    key_function: Py<PyAny>,
    start: Start,
    /// The ids of the operators that aren't the starting image's, oldest first.
    added: Vec<u32>,
    /// No id below this is free.
    next: u32,
    small: Vec<u32>,
}

struct Entry {
    /// None for a machine number, whose object is made on demand.
    name: Option<Py<PyAny>>,
    constant: Option<Constant>,
    is_added: bool,
}

enum Constant {
    Machine(Number),
    Object(Py<PyAny>),
}

impl Entry {
    fn new(op: &Bound<'_, PyAny>, is_added: bool) -> PyResult<Self> {
        if let Some(number) = numbers::from_python(op) {
            return Ok(Self { name: None, constant: Some(Constant::Machine(number)), is_added });
        }
        let constant = numbers::is_number(op)?.then(|| Constant::Object(op.clone().unbind()));
        Ok(Self { name: Some(op.clone().unbind()), constant, is_added })
    }
}

/// What an operator is found by.
enum Key<'a, 'py> {
    Text(&'a str),
    Number(Number),
    Other(Bound<'py, PyAny>),
    /// What `graph.operator(id)` gave.
    Id(u32),
}

/// A moment that [`Operators::roll_back`] returns to.
#[derive(Clone, Copy)]
pub struct Mark {
    added: usize,
    next: u32,
}

impl Operators {
    pub fn new(key_function: &Bound<'_, PyAny>) -> Self {
        Self {
            entries: HashMap::new(),
            texts: HashMap::new(),
            numbers: HashMap::new(),
            others: PyDict::new(key_function.py()).unbind(),
            key_function: key_function.clone().unbind(),
            start: Start::default(),
            added: Vec::new(),
            next: 0,
            small: Vec::new(),
        }
    }

    #[inline]
    fn key<'a, 'py>(&self, op: &'a Bound<'py, PyAny>) -> PyResult<Key<'a, 'py>> {
        if let Some(text) = plain_text(op) {
            Ok(Key::Text(text))
        } else if let Some(number) = numbers::from_python(op) {
            Ok(Key::Number(number))
        } else {
            self.other_key(op)
        }
    }

    fn other_key<'a, 'py>(&self, op: &Bound<'py, PyAny>) -> PyResult<Key<'a, 'py>> {
        let is_plain = |item: &Bound<'_, PyAny>| {
            item.is_exact_instance_of::<PyString>() || item.is_exact_instance_of::<PyInt>()
        };
        let all_plain = |items: &Bound<'_, PyTuple>| items.iter_borrowed().all(|i| is_plain(&i));
        if is_plain(op) || op.cast_exact().is_ok_and(all_plain) {
            return Ok(Key::Other(op.clone()));
        }
        if self.start.goes_by_id
            && numbers::is_numpy_integer(op)?
            && let Ok(id) = op.extract()
        {
            return Ok(Key::Number(Number::Int(id))); // As it comes out of `image.ops`.
        }
        let key = self.key_function.bind(op.py()).call1((op,))?;
        Ok(if key.is_exact_instance_of::<PyInt>() {
            Key::Id(key.extract()?)
        } else {
            Key::Other(key)
        })
    }

    #[inline]
    fn find(&self, py: Python<'_>, key: &Key) -> PyResult<Option<u32>> {
        Ok(match key {
            Key::Text(text) => self.texts.get(*text).copied(),
            Key::Number(number) => self.numbers.get(&Bits::from(*number)).copied(),
            Key::Other(key) => {
                self.others.bind(py).get_item(key)?.map(|id| id.extract()).transpose()?
            }
            Key::Id(_) => None,
        })
    }

    fn record(&mut self, py: Python<'_>, key: &Key, id: u32) -> PyResult<()> {
        match key {
            Key::Text(text) => _ = self.texts.insert(boxed(text)?, id),
            Key::Number(number) => _ = self.numbers.insert((*number).into(), id),
            Key::Other(key) => self.others.bind(py).set_item(key, id)?,
            Key::Id(_) => {}
        }
        Ok(())
    }

    /// The id of an operator as `add` takes it, which is given one if it is new.
    #[inline]
    pub fn intern(&mut self, op: &Bound<'_, PyAny>) -> PyResult<u32> {
        match self.key(op)? {
            Key::Number(number) => self.intern_number(number),
            key => self.intern_by(key, op),
        }
    }

    #[inline]
    fn intern_by(&mut self, key: Key, op: &Bound<'_, PyAny>) -> PyResult<u32> {
        match (self.find(op.py(), &key)?, &key) {
            (Some(id), _) => self.unambiguous(id),
            (None, &Key::Id(id)) if self.is_at_start(id) => Ok(id),
            (None, Key::Id(id)) => Err(InputError::new_err(format!(
                "the image that this EGraph started from has no operator {id}"
            ))),
            (None, _) => {
                let (entry, id) = (Entry::new(op, true)?, self.make_room()?);
                self.record(op.py(), &key, id)?;
                Ok(self.push(id, entry))
            }
        }
    }

    fn intern_number(&mut self, number: Number) -> PyResult<u32> {
        if let Some(&id) = self.numbers.get(&Bits::from(number)) {
            return self.unambiguous(id);
        }
        let mut id = self.make_room()?;
        if let (Number::Int(value), true) = (number, self.start.goes_by_id) {
            let is_free = |own: &u32| *own <= MAX_ID && !self.entries.contains_key(own);
            id = u32::try_from(value).ok().filter(is_free).unwrap_or(id);
        }
        self.numbers.insert(number.into(), id);
        let constant = Some(Constant::Machine(number));
        Ok(self.push(id, Entry { name: None, constant, is_added: true }))
    }

    /// As [`Self::intern`], for each of an iterable or of an array of integers.
    pub fn intern_many(&mut self, ops: &Bound<'_, PyAny>) -> PyResult<Vec<u32>> {
        if let Ok(array) = ops.cast::<PyArray1<u32>>() {
            return self.intern_integers(array);
        } else if let Ok(array) = ops.cast::<PyArray1<i64>>() {
            return self.intern_integers(array);
        }
        let mut ids = Vec::new();
        for op in ops.try_iter()? {
            memory::push(&mut ids, self.intern(&op?)?).or_raise()?;
        }
        Ok(ids)
    }

    fn intern_integers<T: Element + Copy + Into<i64>>(
        &mut self,
        ops: &Bound<'_, PyArray1<T>>,
    ) -> PyResult<Vec<u32>> {
        self.small.resize(SMALL_OPS, UNKNOWN);
        let borrowed = ops.try_readonly()?;
        let values = borrowed.as_slice()?;
        let place = |value: T| usize::try_from(value.into()).unwrap_or(SMALL_OPS);
        let known = values.iter().map(|&value| *self.small.get(place(value)).unwrap_or(&UNKNOWN));
        let mut ids = memory::collected(known).or_raise()?;
        if ids.contains(&UNKNOWN) {
            for (id, &value) in ids.iter_mut().zip(values).filter(|(id, _)| **id == UNKNOWN) {
                *id = self.intern_number(Number::Int(value.into()))?;
                if let Some(entry) = self.small.get_mut(place(value)) {
                    *entry = *id;
                }
            }
        }
        Ok(ids)
    }

    /// Makes room for one more operator, and gives the least free id.
    fn make_room(&mut self) -> PyResult<u32> {
        memory::reserve(&mut self.added, 1).or_raise()?;
        self.entries.try_reserve(1).or_raise()?;
        self.texts.try_reserve(1).or_raise()?;
        self.numbers.try_reserve(1).or_raise()?;
        while self.entries.contains_key(&self.next) {
            self.next += 1;
        }
        Ok(self.next)
    }

    fn push(&mut self, id: u32, entry: Entry) -> u32 {
        self.entries.insert(id, entry);
        self.added.push(id);
        id
    }

    /// Gives an operator the id that it had when its graph was pickled.
    pub fn restore(&mut self, id: u32, op: &Bound<'_, PyAny>) -> PyResult<()> {
        let (key, entry) = (self.key(op)?, Entry::new(op, true)?);
        self.make_room()?;
        self.record(op.py(), &key, id)?;
        self.push(id, entry);
        Ok(())
    }

    pub fn mark(&self) -> Mark {
        Mark { added: self.added.len(), next: self.next }
    }

    /// Forgets the operators that were added since `mark`. No row may have one of them.
    pub fn roll_back(&mut self, py: Python<'_>, mark: Mark) -> PyResult<()> {
        while self.added.len() > mark.added {
            self.small.clear();
            match self.added.pop().and_then(|id| self.entries.remove(&id)) {
                Some(Entry { constant: Some(Constant::Machine(number)), .. }) => {
                    self.numbers.remove(&Bits::from(number));
                }
                Some(Entry { name: Some(name), .. }) => match plain_text(name.bind(py)) {
                    Some(text) => _ = self.texts.remove(text),
                    None => _ = self.others.call_method0(py, intern!(py, "popitem"))?,
                },
                _ => {}
            }
        }
        self.next = mark.next;
        Ok(())
    }
}

fn boxed(text: &str) -> PyResult<Box<str>> {
    let mut copy = String::new();
    copy.try_reserve_exact(text.len()).map_err(|_| egcanon::Error::OutOfMemory).or_raise()?;
    Ok((copy + text).into())
}

/// A string with a lone surrogate has no UTF-8, and counts among the other operators.
#[inline]
fn plain_text<'a>(op: &'a Bound<'_, PyAny>) -> Option<&'a str> {
    op.cast_exact::<PyString>().ok()?.to_str().ok()
}
