//! The operators of a starting image, and how terms name those of a file.

use egcanon::arithmetic::Number;
use egcanon::syntax::{self, Atom, Token};
use hashbrown::HashMap;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString};

use super::{Constant, Entry, Key, Operators};
use crate::egraph::numbers::{self, Bits};
use crate::errors::{InputError, OrRaise};

#[derive(Clone, Default)]
pub(super) struct Start {
    /// The image names no operator, so an integer is the operator with that id.
    pub goes_by_id: bool,
    /// The names are a file's texts, so a number in a term is the operator that spells it.
    is_file: bool,
    numerals: HashMap<Bits, u32>,
    /// For the first of several operators that have one name, the second.
    namesakes: HashMap<u32, u32>,
}

impl Operators {
    /// A table like this one, which is empty, with the operators of Python's `Start`.
    pub fn with_start(&self, start: &Bound<'_, PyAny>) -> PyResult<Self> {
        let py = start.py();
        let mut table = Self::new(self.key_function.bind(py));
        table.start.is_file = start.getattr(intern!(py, "is_file"))?.extract()?;
        for item in start.call_method0(intern!(py, "operators"))?.try_iter()? {
            let (id, name): (u32, Bound<'_, PyAny>) = item?.extract()?;
            table.make_room()?;
            let key = if name.hash().is_ok() { Some(table.key(&name)?) } else { None };
            let mut entry = Entry::new(&name, false)?;
            if let Some(key) = key {
                match table.find(py, &key)? {
                    Some(first) => _ = table.start.namesakes.entry(first).or_insert(id),
                    None => table.record(py, &key, id)?,
                }
                if let (Key::Text(text), true) = (key, table.start.is_file) {
                    table.start.numerals.try_reserve(1).or_raise()?;
                    entry.constant = table.numeral(py, text, id);
                }
            }
            table.entries.insert(id, entry);
        }
        table.start.goes_by_id = start.getattr(intern!(py, "goes_by_id"))?.extract()?;
        Ok(table)
    }

    /// The number that a file's operator spells, if any.
    fn numeral(&mut self, py: Python<'_>, text: &str, id: u32) -> Option<Constant> {
        let tokens = syntax::parse(text).ok()?;
        let [token] = &tokens[..] else { return None };
        let number = match token.atom {
            _ if token.text != text => return None,
            Atom::Int(value) => Number::Int(value),
            Atom::Float(value) => Number::Float(value),
            Atom::BigInt(digits) => {
                return Some(Constant::Object(numbers::big_int(py, digits).ok()?.unbind()));
            }
            _ => return None,
        };
        self.start.numerals.entry(number.into()).or_insert(id);
        Some(Constant::Machine(number))
    }

    /// As [`Self::intern`], for an operator of a term or the result of a fold.
    #[inline]
    pub fn intern_in_term(&mut self, op: &Bound<'_, PyAny>) -> PyResult<u32> {
        let key = self.key(op)?;
        if let Key::Number(number) = key {
            return self.intern_number_in_term(number);
        }
        if self.start.is_file
            && op.is_exact_instance_of::<PyInt>()
            && let Ok(digits) = op.str()
            && let Some(id) = self.in_file(digits.to_str()?)
        {
            return self.unambiguous(id);
        }
        self.intern_by(key, op)
    }

    /// As [`Self::intern_in_term`]. It needs no GIL.
    pub fn intern_number_in_term(&mut self, number: Number) -> PyResult<u32> {
        match self.start.numerals.get(&Bits::from(number)) {
            Some(&id) => self.unambiguous(id),
            None => self.intern_number(number),
        }
    }

    /// As [`Self::intern_in_term`], for an atom of text.
    pub fn intern_atom(&mut self, py: Python<'_>, token: &Token) -> PyResult<u32> {
        if let Some(id) = self.in_file(token.text) {
            return self.unambiguous(id);
        }
        match &token.atom {
            Atom::Int(value) => self.intern_number_in_term(Number::Int(*value)),
            Atom::Float(value) => self.intern_number_in_term(Number::Float(*value)),
            Atom::BigInt(digits) => self.intern_in_term(&numbers::big_int(py, digits)?),
            Atom::Symbol(text) => match self.texts.get(&**text) {
                Some(&id) => self.unambiguous(id),
                None => self.intern(&PyString::new(py, text)),
            },
            Atom::Var(_) => Err(InputError::new_err("a variable can't be an operator")),
        }
    }

    pub(super) fn is_at_start(&self, id: u32) -> bool {
        self.entries.get(&id).is_some_and(|entry| !entry.is_added)
    }

    fn in_file(&self, text: &str) -> Option<u32> {
        let id = if self.start.is_file { *self.texts.get(text)? } else { return None };
        self.is_at_start(id).then_some(id)
    }

    #[inline]
    pub(super) fn unambiguous(&self, id: u32) -> PyResult<u32> {
        let Some(other) = self.start.namesakes.get(&id) else { return Ok(id) };
        let name = Python::attach(|py| self.name(py, id).repr().map(|text| text.to_string()))?;
        Err(InputError::new_err(format!(
            "operators {id} and {other} of the starting image are both named {name}; \
             say which with `graph.operator(id)`"
        )))
    }
}
