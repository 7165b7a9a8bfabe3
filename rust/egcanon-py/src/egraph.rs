//! The growing e-graph, and the look-up of its operators.

use std::sync::{Mutex, MutexGuard};

use egcanon::{Batch, Workers, memory};
use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyString, PyTuple};

use crate::columns::{self, Spec};
use crate::errors::{InputError, OrRaise, StateError};
use crate::image::Image;
use crate::signals::{interruptible, interruptible_if_large};

/// Integer operators below this are looked up in a table.
const SMALL_OPS: usize = 1 << 12;
const UNKNOWN: u32 = u32::MAX;

#[pyclass(frozen, module = "egcanon._native")]
pub struct EGraph {
    state: Mutex<State>,
    /// Operator ids by exact key. A `str`, an `int` or a tuple of those is its own key, so a hit
    /// needs no Python.
    known: Py<PyDict>,
    /// Gives any operator's id, and records it in `known`.
    intern: Py<PyAny>,
}

struct State {
    graph: egcanon::EGraph,
    children: Vec<u32>,
    small_ops: Vec<u32>,
}

impl EGraph {
    fn lock(&self) -> PyResult<MutexGuard<'_, State>> {
        let in_use = "this EGraph is in use by another call; use it from one thread at a time";
        self.state.try_lock().map_err(|_| StateError::new_err(in_use))
    }

    fn op_id(&self, op: &Bound<'_, PyAny>) -> PyResult<u32> {
        let is_plain = |item: &Bound<'_, PyAny>| {
            item.is_exact_instance_of::<PyString>() || item.is_exact_instance_of::<PyInt>()
        };
        let all_plain = |items: &Bound<'_, PyTuple>| items.iter_borrowed().all(|i| is_plain(&i));
        let is_own_key = is_plain(op) || op.cast_exact().is_ok_and(all_plain);
        let known = if is_own_key { self.known.bind(op.py()).get_item(op)? } else { None };
        known.map_or_else(|| self.intern.bind(op.py()).call1((op,)), Ok)?.extract()
    }

    fn op_ids(&self, ops: &Bound<'_, PyAny>, small: &mut Vec<u32>) -> PyResult<Vec<u32>> {
        if let Ok(array) = ops.cast::<PyArray1<u32>>() {
            return self.integer_op_ids(array, small);
        } else if let Ok(array) = ops.cast::<PyArray1<i64>>() {
            return self.integer_op_ids(array, small);
        }
        let mut ids = Vec::new();
        for op in ops.try_iter()? {
            memory::push(&mut ids, self.op_id(&op?)?).or_raise()?;
        }
        Ok(ids)
    }

    fn integer_op_ids<T: Element + Copy + Into<i64>>(
        &self,
        ops: &Bound<'_, PyArray1<T>>,
        small: &mut Vec<u32>,
    ) -> PyResult<Vec<u32>> {
        small.resize(SMALL_OPS, UNKNOWN);
        // A copy, because interning runs Python code, which could change the array.
        let values = memory::copied(ops.try_readonly()?.as_slice()?).or_raise()?;
        let place = |value: T| usize::try_from(value.into()).unwrap_or(SMALL_OPS);
        let known = values.iter().map(|&value| *small.get(place(value)).unwrap_or(&UNKNOWN));
        let mut ids = memory::collected(known).or_raise()?;
        if ids.contains(&UNKNOWN) {
            for (id, value) in ids.iter_mut().zip(values) {
                let look_up = || self.op_id(value.into().into_pyobject(ops.py())?.as_any());
                *id = match small.get_mut(place(value)) {
                    Some(entry) if *entry == UNKNOWN => look_up().inspect(|&id| *entry = id)?,
                    Some(entry) => *entry,
                    None => look_up()?,
                };
            }
        }
        Ok(ids)
    }
}

fn rebuild(py: Python<'_>, graph: &mut egcanon::EGraph) -> PyResult<usize> {
    if graph.is_rebuilt() { Ok(0) } else { interruptible(py, |stop| graph.rebuild(stop)) }
}

#[pymethods]
impl EGraph {
    #[new]
    fn new(image: &Bound<'_, Image>, known: Py<PyDict>, intern: Py<PyAny>) -> PyResult<Self> {
        let start = &image.get().0;
        let graph =
            interruptible(image.py(), |_| egcanon::EGraph::from_image(start, Workers::default()))?;
        let state = Mutex::new(State { graph, children: Vec::new(), small_ops: Vec::new() });
        Ok(Self { state, known, intern })
    }

    #[getter]
    fn num_rows(&self) -> PyResult<usize> {
        Ok(self.lock()?.graph.num_rows())
    }

    #[getter]
    fn num_classes(&self) -> PyResult<usize> {
        Ok(self.lock()?.graph.num_classes())
    }

    fn add(
        &self,
        op: &Bound<'_, PyAny>,
        children: &Bound<'_, PyTuple>,
        cost: f64,
    ) -> PyResult<u32> {
        let state = &mut *self.lock()?;
        state.children.clear();
        for (index, child) in children.iter_borrowed().enumerate() {
            let child = Spec::new("children").integer(index, &child)?;
            memory::push(&mut state.children, child as u32).or_raise()?;
        }
        let id = self.op_id(op)?;
        rebuild(op.py(), &mut state.graph)?;
        state.graph.add(id, &state.children, cost).or_raise()
    }

    fn add_many<'py>(
        &self,
        ops: &Bound<'py, PyAny>,
        child_offsets: &Bound<'py, PyAny>,
        children: &Bound<'py, PyAny>,
        costs: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let (py, State { graph, small_ops, .. }) = (ops.py(), &mut *self.lock()?);
        let child_offsets = &columns::ids("child_offsets", child_offsets)?;
        let children = &columns::integers(Spec::signed("children"), children)?;
        let costs = costs.map(columns::costs).transpose()?;
        let ops = &self.op_ids(ops, small_ops)?;
        rebuild(py, graph)?;
        let batch = Batch { ops, child_offsets, children, costs: costs.as_deref() };
        let size = ops.len() + children.len();
        let ids = interruptible_if_large(py, size, |stop| graph.add_many(batch, stop))?;
        Ok(PyArray1::from_vec(py, ids))
    }

    fn union(&self, a: &Bound<'_, PyAny>, b: &Bound<'_, PyAny>) -> PyResult<bool> {
        let [a, b] = [a, b].map(|id| Spec::new("unions").integer(0, id));
        self.lock()?.graph.union(a? as u32, b? as u32).or_raise()
    }

    fn union_many(&self, unions: &Bound<'_, PyAny>) -> PyResult<usize> {
        let ids = columns::pairs("unions", Some(unions))?;
        let graph = &mut self.lock()?.graph;
        interruptible_if_large(unions.py(), ids.len(), |_| graph.union_many(ids.as_chunks().0))
    }

    fn rebuild(&self, py: Python<'_>) -> PyResult<usize> {
        rebuild(py, &mut self.lock()?.graph)
    }

    fn find(&self, id: &Bound<'_, PyAny>) -> PyResult<u32> {
        find(&self.lock()?.graph, 0, Spec::new("ids").integer(0, id)? as u32)
    }

    fn find_many<'py>(&self, ids: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let mut found = columns::ids("ids", ids)?;
        let graph = &self.lock()?.graph;
        for (place, id) in found.iter_mut().enumerate() {
            *id = find(graph, place, *id)?;
        }
        Ok(PyArray1::from_vec(ids.py(), found))
    }

    fn to_image<'py>(
        &self,
        roots: &Bound<'py, PyAny>,
    ) -> PyResult<(Image, Bound<'py, PyArray1<u32>>)> {
        let ids = columns::ids("roots", roots)?;
        let graph = &mut self.lock()?.graph;
        let (image, row_map) = interruptible(roots.py(), |stop| graph.to_image(&ids, stop))?;
        Ok((Image(image), PyArray1::from_vec(roots.py(), row_map)))
    }
}

fn find(graph: &egcanon::EGraph, place: usize, id: u32) -> PyResult<u32> {
    let unknown =
        || InputError::new_err(format!("ids[{place}] names class {id}, which has no row"));
    graph.find(id).ok_or_else(unknown)
}
