//! What the graph's methods do, once they have its state to themselves.

use egcanon::{Batch, Pattern, memory};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyTuple};

use super::state::State;
use super::term::{self, Variables};
use super::values::Analysis;
use crate::columns::{self, Spec};
use crate::errors::{InputError, OrRaise};

impl State {
    #[inline]
    pub fn add<'py>(
        &mut self,
        op: &Bound<'py, PyAny>,
        children: &Bound<'py, PyTuple>,
        cost: f64,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut ids = std::mem::take(&mut self.children);
        ids.clear();
        for (index, child) in children.iter_borrowed().enumerate() {
            let child = Spec::new("children").integer(index, &child)?;
            memory::push(&mut ids, child as u32).or_raise()?;
        }
        let py = op.py();
        let class = self.adding(py, |state| {
            let op = state.context.loaded_operators().intern(op)?;
            // The engine would rebuild too, but with the GIL and deaf to Ctrl-C.
            let is_class = |&id: &u32| state.graph.find(id).is_some();
            if !state.graph.is_rebuilt() && !cost.is_nan() && ids.iter().all(is_class) {
                state.rebuild(py)?;
            }
            let added = state.graph.add(op, &ids, cost);
            let class = state.or_raise(py, added)?;
            match state.graph.proof_log() {
                None => Ok(PyInt::new(py, class).into_any()),
                Some(_) => state.class_of_row(op, children, class),
            }
        });
        self.children = ids;
        self.priced_calls += 1;
        class
    }

    pub fn add_term<'py>(
        &mut self,
        term: &Bound<'py, PyAny>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = term.py();
        self.adding(py, |state| {
            let (term, classes) = state.bound_term(term, keywords)?;
            let class =
                state.run(py, term.len(), |graph, stop| graph.add_term(&term, &classes, stop))?;
            state.class_of_term(py, &term, keywords.into_iter().flatten().map(|(_, c)| c), class)
        })
    }

    pub fn lookup<'py>(
        &mut self,
        term: &Bound<'py, PyAny>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = term.py();
        self.asking(py, |state| {
            let (term, classes) = state.bound_term(term, keywords)?;
            let class =
                state.run(py, term.len(), |graph, stop| graph.lookup(&term, &classes, stop))?;
            let bound = keywords.into_iter().flatten().map(|(_, class)| class);
            class.map(|class| state.class_of_term(py, &term, bound, class)).transpose()
        })
    }

    pub fn add_many<'py>(
        &mut self,
        ops: &Bound<'py, PyAny>,
        child_offsets: &Bound<'py, PyAny>,
        children: &Bound<'py, PyAny>,
        costs: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Vec<u32>> {
        let py = ops.py();
        let child_offsets = &columns::ids("child_offsets", child_offsets)?;
        let children = &columns::integers(Spec::signed("children"), children)?;
        let costs = costs.map(columns::costs).transpose()?;
        self.priced_calls += 1;
        self.adding(py, |state| {
            let ops = &state.context.loaded_operators().intern_many(ops)?;
            let batch = Batch { ops, child_offsets, children, costs: costs.as_deref() };
            state.run(py, ops.len() + children.len(), |graph, stop| graph.add_many(batch, stop))
        })
    }

    /// A term, and the class that `keywords` gives to each of its variables.
    pub fn bound_term(
        &self,
        term: &Bound<'_, PyAny>,
        keywords: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<(Pattern, Vec<u32>)> {
        let (mut variables, mut classes) = (Variables::default(), Vec::new());
        for (name, class) in keywords.into_iter().flatten() {
            let name = name.extract()?;
            variables.number(name);
            classes.push(self.class(name, &class)?);
        }
        let unbound = |name: &str| {
            InputError::new_err(format!("the term has ?{name}, but no keyword gives it a class"))
        };
        let number = |name: &str| variables.get(name).ok_or_else(|| unbound(name));
        Ok((term::read(term, &mut self.context.loaded_operators(), number)?, classes))
    }

    /// The pattern's variables, and for each match its root and their classes.
    pub fn matches(&mut self, pattern: &Bound<'_, PyAny>) -> PyResult<(Variables, Vec<u32>)> {
        let (py, mut variables) = (pattern.py(), Variables::default());
        let found = self.asking(py, |state| {
            let number = |name: &str| Ok(variables.number(name));
            let pattern = term::read(pattern, &mut state.context.loaded_operators(), number)?;
            // Even a small graph may have very many matches.
            state.run(py, usize::MAX, |graph, stop| graph.matches(&pattern, stop))
        })?;
        Ok((variables, found))
    }

    pub fn nodes<'py>(&mut self, py: Python<'py>, class: u32) -> PyResult<Vec<Node<'py>>> {
        let rows = self.run(py, 0, |graph, stop| graph.nodes(class, stop))?;
        let operators = self.context.operators(py)?;
        let node = |(op, children)| Ok((operators.name(py, op), PyTuple::new(py, children)?));
        rows.into_iter().map(node).collect()
    }

    pub fn constant<'py>(&mut self, py: Python<'py>, class: u32) -> PyResult<Bound<'py, PyAny>> {
        self.rebuild(py)?;
        Ok(match self.graph.constant(class) {
            Some(op) => self.context.loaded_operators().constant(py, op),
            None => py.None().into_bound(py),
        })
    }

    pub fn data(&mut self, py: Python<'_>, class: u32) -> PyResult<Option<Py<PyAny>>> {
        self.rebuild(py)?;
        Ok(self.graph.value::<Analysis>(class).map(|data| data.0.clone_ref(py)))
    }

    #[inline]
    pub fn find(&self, name: &str, place: usize, id: u32) -> PyResult<u32> {
        let unknown =
            || InputError::new_err(format!("{name}[{place}] names class {id}, which has no row"));
        self.graph.find(id).ok_or_else(unknown)
    }
}

/// An operator and its children.
pub type Node<'py> = (Bound<'py, PyAny>, Bound<'py, PyTuple>);
