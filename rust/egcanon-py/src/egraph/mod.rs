//! The growing e-graph. Python's `EGraph` derives from this one, so that a call for one row, one
//! union or one term runs no Python code. The methods with an underscore are for that subclass.

mod calls;
mod exceptions;
mod found;
mod held;
mod instance;
mod opening;
mod operators;
mod proofs;
mod replay;
mod rule;
mod saturate;
mod settings;
mod state;
mod term;

use egcanon::ClassId;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyString, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use self::calls::Node;
use self::opening::{Setup, Stored};
use self::rule::Rule;
pub use self::state::EGraph;
use self::state::State;
use crate::class_ids::{class_array, class_id};
use crate::columns::{self, Spec};
use crate::errors::OrRaise;
use crate::image::Image;
use crate::signals::interruptible_if_large;
use crate::values::is_numpy_integer;

type Ids<'py> = Bound<'py, PyArray1<u32>>;

/// An argument that may be left out, but for which None is a value like any other.
struct Child<'a, 'py>(Option<Borrowed<'a, 'py, PyAny>>);

impl<'a, 'py> FromPyObject<'a, 'py> for Child<'a, 'py> {
    type Error = PyErr;

    #[inline]
    fn extract(child: Borrowed<'a, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(Some(child)))
    }
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<EGraph>()?;
    module.add_class::<found::Match>()?;
    module.add_class::<Rule>()?;
    module.add_class::<term::Var>()?;
    module.add_function(wrap_pyfunction!(replay::evaluate, module)?)?;
    module.add_function(wrap_pyfunction!(replay::fold_by_name, module)?)?;
    module.add_function(wrap_pyfunction!(term::parse, module)?)
}

#[pymethods]
impl EGraph {
    /// The arguments are for a subclass's `__init__`.
    #[new]
    #[pyo3(signature = (*_args, **_keywords))]
    fn new(_args: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Self {
        Self::default()
    }

    /// The rows that no rebuild has dropped.
    #[getter]
    fn num_rows(&self) -> PyResult<usize> {
        self.with_ids(|state| Ok(state.graph.num_rows()))
    }

    /// The classes that aren't known to be equal.
    #[getter]
    fn num_classes(&self) -> PyResult<usize> {
        self.with_ids(|state| Ok(state.graph.num_classes()))
    }

    /// The `ClassId` of the row `op(*children)`, which is added if it is new.
    ///
    /// `children` are class ids. An old row keeps the lesser cost. Pending unions are rebuilt
    /// first, so that no equal row is missed.
    // Most rows have at most two children, and naming those saves making a tuple of them.
    #[pyo3(
        signature = (op, _first=Child(None), _second=Child(None), *rest, cost=1.0),
        text_signature = "($self, op, *children, cost=1.0)"
    )]
    fn add<'py>(
        &self,
        op: &Bound<'py, PyAny>,
        _first: Child<'_, 'py>,
        _second: Child<'_, 'py>,
        rest: &Bound<'py, PyTuple>,
        cost: f64,
    ) -> PyResult<Bound<'py, PyAny>> {
        let children = || _first.0.into_iter().chain(_second.0).chain(rest.iter_borrowed());
        self.with(|state| state.add(op, children, cost))
    }

    /// The `ClassId` of a term, whose rows are added if they are new. They cost 1.
    ///
    /// A term is a tuple `(op, *children)`, or anything else for a leaf, so a leaf whose operator
    /// is a tuple is written `(op,)`. A `ClassId` in it means that class, and so does a `Var` that
    /// a keyword binds. A subterm that is one object is visited once, and depth has no limit.
    ///
    /// A string that is the whole term is text, which `parse` describes. Inside a tuple it is an
    /// operator, so `("1",)` is the string's leaf.
    #[pyo3(signature = (term, /, **classes))]
    fn add_term<'py>(
        &self,
        term: &Bound<'py, PyAny>,
        classes: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.with(|state| state.add_term(term, classes))
    }

    /// The class of a term as `add_term` takes it, or None if the graph lacks it.
    #[pyo3(signature = (term, /, **classes))]
    fn lookup<'py>(
        &self,
        term: &Bound<'py, PyAny>,
        classes: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.with(|state| state.lookup(term, classes))
    }

    /// Subsumes a term's top row: it stays, but never matches and is never extracted.
    ///
    /// The term is as `add_term` takes it, and must be in the graph.
    #[pyo3(signature = (term, /, **classes))]
    fn subsume<'py>(
        &self,
        term: &Bound<'py, PyAny>,
        classes: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<()> {
        self.with(|state| state.subsume(term, classes))
    }

    /// Makes two classes one, and says whether they were two. What follows needs `rebuild`.
    ///
    /// With `explain=True`, explanations give `reason` for it.
    #[pyo3(signature = (a, b, reason=None))]
    fn union(
        &self,
        a: &Bound<'_, PyAny>,
        b: &Bound<'_, PyAny>,
        reason: Option<&Bound<'_, PyString>>,
    ) -> PyResult<bool> {
        let py = a.py();
        let [first, second] = [a, b].map(|id| Spec::new("unions").integer(0, id));
        self.with_ids(|state| {
            let (a, b) = (state.term_of(a, first? as u32)?, state.term_of(b, second? as u32)?);
            let reason = reason.map_or(Ok(None), |reason| state.reason_number(reason))?;
            let merged = state.graph.union_terms(a, b, reason);
            state.or_raise(py, merged)
        })
    }

    /// Applies k x 2 unions, and returns how many classes merged. Bad input applies none.
    fn union_many(&self, pairs: &Bound<'_, PyAny>) -> PyResult<usize> {
        let (py, ids) = (pairs.py(), columns::pairs("unions", Some(pairs))?);
        self.with_ids(|state| {
            let apply = |_: egcanon::Stop| Ok(state.graph.union_many(bytemuck::cast_slice(&ids)));
            let merged = interruptible_if_large(py, ids.len(), apply)?;
            state.or_raise(py, merged)
        })
    }

    /// Merges all that follows from the unions so far, and returns how many classes that was.
    fn rebuild(&self, py: Python<'_>) -> PyResult<usize> {
        self.with_ids(|state| state.rebuild(py))
    }

    /// The least id known to equal a class id, or each in an array.
    fn find<'py>(this: &Bound<'py, Self>, ids: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        if !ids.is_instance_of::<PyInt>() && !is_numpy_integer(ids)? {
            return this.call_method1(intern!(this.py(), "_find_each"), (ids,));
        }
        let id = Spec::new("ids").integer(0, ids)? as u32;
        class_id(this.py(), this.get().with_ids(|state| state.find("ids", 0, id))?)
    }

    /// Rebuilds, and gives an ascending array of each class's least id.
    fn classes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let list =
            |state: &mut State| state.run(py, state.graph.num_rows(), egcanon::EGraph::classes);
        class_array(py, self.with_ids(list)?)
    }

    /// Rebuilds, and gives an `(op, children)` pair for each row of a class.
    fn nodes<'py>(&self, c: &Bound<'py, PyAny>) -> PyResult<Vec<Node<'py>>> {
        self.with(|state| state.nodes(c.py(), state.class("c", c)?))
    }

    /// Rebuilds, and gives the number that a class holds as a leaf, or None.
    fn constant<'py>(&self, c: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.with(|state| state.constant(c.py(), state.class("c", c)?))
    }

    /// Rebuilds, and gives the analysis's value for a class, or None if there is none.
    fn data<'py>(&self, c: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.with(|state| state.data(c.py(), state.class("c", c)?))
    }

    fn _open(
        &self,
        setup: Setup,
        commutative: Vec<Bound<'_, PyAny>>,
        image: Option<&Image>,
        subsumed: Option<PyReadonlyArray1<bool>>,
    ) -> PyResult<()> {
        self.fill(setup.open(
            &commutative,
            image,
            subsumed.as_ref().map(|s| s.as_slice()).transpose()?,
        )?)
    }

    fn _restore(&self, setup: Setup, stored: Stored<'_, Bound<'_, Image>>) -> PyResult<()> {
        self.fill(setup.restore(stored)?)
    }

    fn _save<'py>(&self, py: Python<'py>) -> PyResult<Stored<'py, Image>> {
        self.with_ids(|state| state.save(py))
    }

    fn _explain<'py>(
        &self,
        left: &Bound<'py, PyAny>,
        right: &Bound<'py, PyAny>,
        classes: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.with(|state| state.explain([left, right], classes))
    }

    fn _save_log<'py>(&self, py: Python<'py>) -> PyResult<proofs::StoredLog<'py>> {
        self.with(|state| state.save_log(py))
    }

    fn _restore_log(
        &self,
        start: &Image,
        rule_names: Vec<String>,
        words: PyReadonlyArray1<u32>,
    ) -> PyResult<()> {
        self.with(|state| state.restore_log(start, &rule_names, words.as_slice()?))
    }

    fn _copy_from(&self, original: &Bound<'_, Self>) -> PyResult<()> {
        self.fill(original.get().with_ids(|state| state.copy(original.py()))?)
    }

    fn _add_many<'py>(
        &self,
        ops: &Bound<'py, PyAny>,
        child_offsets: &Bound<'py, PyAny>,
        children: &Bound<'py, PyAny>,
        costs: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let classes = self.with(|state| state.add_many(ops, child_offsets, children, costs))?;
        class_array(ops.py(), classes)
    }

    #[pyo3(signature = (ids, name="ids"))]
    fn _find_many<'py>(&self, ids: &Bound<'py, PyAny>, name: &str) -> PyResult<Ids<'py>> {
        let mut found = columns::ids(name, ids)?;
        self.with_ids(|state| {
            for (place, id) in found.iter_mut().enumerate() {
                *id = state.find(name, place, *id)?.0;
            }
            Ok(PyArray1::from_vec(ids.py(), found))
        })
    }

    /// The variables' names, and for each match its root and their classes.
    fn _match<'py>(
        &self,
        pattern: &Bound<'py, PyAny>,
        root: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyTuple>, Ids<'py>)> {
        let (names, found) = self.with(|state| state.matches(pattern, root))?;
        Ok((names, PyArray1::from_vec(pattern.py(), bytemuck::cast_vec(found))))
    }

    fn _saturate<'py>(
        this: &Bound<'py, Self>,
        rules: Vec<Py<Rule>>,
        limits: saturate::GivenLimits,
        until: Option<Bound<'py, PyAny>>,
        on_iteration: Option<Py<PyAny>>,
        report: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        saturate::run(this, &rules, limits, until, on_iteration, report)
    }

    /// The image, its row map, its subsumed flags, and the added operators that it uses.
    fn _to_image<'py>(&self, roots: &Bound<'py, PyAny>) -> PyResult<Canonical<'py>> {
        let py = roots.py();
        let roots: Vec<ClassId> = bytemuck::cast_vec(columns::ids("roots", roots)?);
        self.with_ids(|state| {
            let size = state.graph.num_rows();
            let (image, row_map) =
                state.run(py, size, |graph, stop| graph.to_image(&roots, stop))?;
            let subsumed =
                state.graph.subsumed().or_raise()?.map(|flags| PyArray1::from_vec(py, flags));
            let (image, added) = state.number_by_use(py, image)?;
            Ok((Image(image), PyArray1::from_vec(py, row_map), subsumed, added))
        })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.traverse(visit)
    }

    fn __clear__(&self) {
        self.clear();
    }
}

type Canonical<'py> = (Image, Ids<'py>, Option<Bound<'py, PyArray1<bool>>>, Bound<'py, PyDict>);
