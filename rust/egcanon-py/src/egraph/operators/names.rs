//! From operator ids back to Python's objects.

use egcanon::arithmetic::Number;
use egcanon::{Image, Workers};
use hashbrown::{HashMap, HashSet};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{PyTraverseError, PyVisit};

use super::{Constant, Entry, Operators};
use crate::egraph::numbers;
use crate::errors::OrRaise;
use crate::image::columns_of;

impl Operators {
    /// The operator as it was given.
    pub fn name<'py>(&self, py: Python<'py>, id: u32) -> Bound<'py, PyAny> {
        match self.entries.get(&id) {
            Some(Entry { name: Some(name), .. }) => name.bind(py).clone(),
            _ => self.constant(py, id),
        }
    }

    /// The number that the operator is or spells, or None.
    pub fn constant<'py>(&self, py: Python<'py>, id: u32) -> Bound<'py, PyAny> {
        match self.constant_of(id) {
            Some(Constant::Machine(number)) => numbers::to_python(py, *number),
            Some(Constant::Object(number)) => number.bind(py).clone(),
            None => py.None().into_bound(py),
        }
    }

    pub fn is_constant(&self, id: u32) -> bool {
        self.constant_of(id).is_some()
    }

    pub fn machine_number(&self, id: u32) -> Option<Number> {
        if let Constant::Machine(number) = self.constant_of(id)? { Some(*number) } else { None }
    }

    fn constant_of(&self, id: u32) -> Option<&Constant> {
        self.entries.get(&id)?.constant.as_ref()
    }

    /// The operators that aren't the starting image's, by id.
    pub fn added<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let names = PyDict::new(py);
        self.added.iter().try_for_each(|&id| names.set_item(id, self.name(py, id)))?;
        Ok(names)
    }

    /// As [`Self::added`], but only those that `image` uses. The others, such as those of a rule
    /// that never fired, give up their ids to later ones, and the image is renumbered to match.
    pub fn used_in<'py>(
        &self,
        py: Python<'py>,
        image: Image,
    ) -> PyResult<(Image, Bound<'py, PyDict>)> {
        let mut unused = HashSet::<u32>::new();
        unused.try_reserve(self.added.len()).or_raise()?;
        unused.extend(&self.added);
        for op in image.commutative().iter().chain(image.ops()) {
            if unused.remove(op) && unused.is_empty() {
                break;
            }
        }
        let is_own_id = |id: u32| {
            self.start.goes_by_id && self.machine_number(id) == Some(Number::Int(id.into()))
        };
        let mut free = self.added.iter().copied().filter(|&id| !is_own_id(id));
        let (names, mut moved) = (PyDict::new(py), HashMap::new());
        for &id in self.added.iter().filter(|id| !unused.contains(*id)) {
            let new = if is_own_id(id) { id } else { free.next().unwrap_or(id) };
            names.set_item(new, self.name(py, id))?;
            if new != id {
                moved.try_reserve(1).or_raise()?;
                moved.insert(id, new);
            }
        }
        if moved.is_empty() {
            return Ok((image, names));
        }
        let mut columns = columns_of(&image).or_raise()?;
        for op in columns.ops.iter_mut().chain(&mut columns.commutative) {
            *op = *moved.get(op).unwrap_or(op);
        }
        Ok((Image::new(columns, &Workers::default()).or_raise()?, names))
    }

    pub fn try_clone(&self, py: Python<'_>) -> PyResult<Self> {
        let entries = self.entries.iter().map(|(&id, entry)| {
            let name = entry.name.as_ref().map(|name| name.clone_ref(py));
            let constant = entry.constant.as_ref().map(|constant| match constant {
                Constant::Machine(number) => Constant::Machine(*number),
                Constant::Object(number) => Constant::Object(number.clone_ref(py)),
            });
            (id, Entry { name, constant, is_added: entry.is_added })
        });
        Ok(Self {
            entries: entries.collect(),
            texts: self.texts.clone(),
            numbers: self.numbers.clone(),
            others: self.others.bind(py).copy()?.unbind(),
            key_function: self.key_function.clone_ref(py),
            start: self.start.clone(),
            added: self.added.clone(),
            next: self.next,
            small: Vec::new(),
        })
    }

    pub fn traverse(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.others)?;
        visit.call(&self.key_function)?;
        for entry in self.entries.values() {
            visit.call(&entry.name)?;
            if let Some(Constant::Object(number)) = &entry.constant {
                visit.call(number)?;
            }
        }
        Ok(())
    }
}
