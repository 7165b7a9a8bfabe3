//! A graph's operators: those of the image that it started from, and those added since.

use std::sync::Arc;

use egcanon::{Error, Image, OpId, Operators, Value, memory};
use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::exceptions::PyMemoryError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::state::State;
use crate::errors::{OrRaise, to_python as to_exception};
use crate::values::{is_numpy_integer, plain_text, to_operator, to_python, to_value};

/// Integer operators of an array are looked up in a table if they are below this.
const SMALL_OPS: usize = 1 << 12;

/// The operators of Python's `Start`, or of None, and their ids.
pub fn of_start(start: &Bound<'_, PyAny>) -> PyResult<(Operators, Arc<[OpId]>)> {
    let (py, mut operators, mut ids) = (start.py(), Operators::default(), Vec::new());
    let mut define_all = || {
        for item in start.call_method0(intern!(py, "operators"))?.try_iter()? {
            let (id, op): (u32, Bound<'_, PyAny>) = item?.extract()?;
            operators.define(OpId(id), to_value(&op)?).or_raise()?;
            memory::push(&mut ids, OpId(id)).or_raise()?;
        }
        Ok(())
    };
    if !start.is_none() {
        define_all().map_err(|error: PyErr| match error.is_instance_of::<PyMemoryError>(py) {
            true => to_exception(Error::OutOfMemory),
            false => error,
        })?;
    }
    Ok((operators, ids.into()))
}

impl State {
    #[cold]
    pub fn load_operators(&mut self, py: Python<'_>) -> PyResult<()> {
        let (operators, ids) = of_start(self.settings.get().start.bind(py))?;
        self.graph.set_operators(operators).or_raise()?;
        self.start_ops = Some(ids);
        Ok(())
    }

    /// Where the starting image names no operator, any kind of NumPy integer is an operator's id.
    #[inline]
    pub fn operator_value(&self, op: &Bound<'_, PyAny>) -> PyResult<Value> {
        let (value, start) = (to_operator(op)?, self.settings.get().start.bind(op.py()));
        let is_id = matches!(value, Value::Object(_))
            && !start.is_none()
            && is_numpy_integer(op)?
            && start.getattr("labels")?.getattr("op_names")?.is_none();
        if is_id { to_operator(&op.call_method0("item")?) } else { Ok(value) }
    }

    /// The id of an operator, which is given one if it is new.
    #[inline]
    pub fn intern(&mut self, op: &Bound<'_, PyAny>) -> PyResult<OpId> {
        if let Some(text) = plain_text(op) {
            return self.graph.operators_mut().intern_text(text).or_raise();
        }
        let value = self.operator_value(op)?;
        self.graph.operators_mut().intern(&value).or_raise()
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
            memory::push(&mut ids, self.intern(&op?)?.0).or_raise()?;
        }
        Ok(ids)
    }

    fn intern_integers<T: Element + Copy + Into<i64>>(
        &mut self,
        ops: &Bound<'_, PyArray1<T>>,
    ) -> PyResult<Vec<u32>> {
        let (borrowed, operators) = (ops.try_readonly()?, self.graph.operators_mut());
        let values = borrowed.as_slice()?;
        let mut small = vec![u32::MAX; SMALL_OPS.min(values.len())];
        let mut ids = memory::zeroed(values.len()).or_raise()?;
        for (id, &value) in ids.iter_mut().zip(values) {
            let known = small.get_mut(value.into() as usize);
            *id = known.as_deref().copied().unwrap_or(u32::MAX);
            if *id == u32::MAX {
                *id = operators.intern(&Value::Int(value.into())).or_raise()?.0;
                known.into_iter().for_each(|known| *known = *id);
            }
        }
        Ok(ids)
    }

    /// The operators that aren't the starting image's, by ascending id.
    fn added(&self) -> impl Iterator<Item = (OpId, &Value)> {
        let start = self.start_ops.as_deref().unwrap_or_default();
        self.graph.operators().iter().filter(|(op, _)| start.binary_search(op).is_err())
    }

    pub fn added_by_id<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let added = PyDict::new(py);
        self.added().try_for_each(|(op, value)| added.set_item(op.0, to_python(py, value)?))?;
        Ok(added)
    }

    /// Renumbers the added operators by their first use in `image`, and gives those that it uses.
    /// A call that was refused, or a rule that never fired, then leaves no trace in it.
    pub fn number_by_use<'py>(
        &self,
        py: Python<'py>,
        image: Image,
    ) -> PyResult<(Image, Bound<'py, PyDict>)> {
        const UNUSED: u32 = u32::MAX;
        let (operators, used) = (self.graph.operators(), PyDict::new(py));
        // An added operator took the least free id, so its id is below the number of operators.
        let mut new_ids = memory::collected(0..operators.len() as u32).or_raise()?;
        self.added().for_each(|(op, _)| new_ids[op.0 as usize] = UNUSED);
        let mut free = self.added().map(|(op, _)| op.0);
        for &op in image.commutative().iter().chain(image.ops()) {
            if let Some(new @ &mut UNUSED) = new_ids.get_mut(op as usize) {
                *new = free.next().unwrap_or(op);
                used.set_item(*new, to_python(py, operators.value(OpId(op)))?)?;
            }
        }
        let new_id = |op: u32| new_ids.get(op as usize).copied().unwrap_or(op);
        Ok((image.with_ops(new_id), used))
    }
}
