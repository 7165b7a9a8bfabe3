//! What the graph's methods do, once they have its state to themselves.

use egcanon::{Batch, ClassId, PatternNode, memory};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::instance::{Instance, Keywords, Purpose};
use super::state::State;
use super::term;
use crate::class_ids::{class_id, class_tuple};
use crate::columns::{self, Spec};
use crate::errors::{InputError, OrRaise};
use crate::values::{to_optional, to_python};

/// An operator and its children.
pub type Node<'py> = (Bound<'py, PyAny>, Bound<'py, PyTuple>);

impl State {
    #[inline]
    pub fn add<'a, 'py: 'a, I: Iterator<Item = Borrowed<'a, 'py, PyAny>>>(
        &mut self,
        op: &Bound<'py, PyAny>,
        children: impl Fn() -> I,
        cost: f64,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut ids) = (op.py(), std::mem::take(&mut self.children));
        ids.clear();
        for (index, child) in children().enumerate() {
            let child = Spec::new("children").integer(index, &child)?;
            memory::push(&mut ids, ClassId(child as u32)).or_raise()?;
        }
        let op = self.intern(op)?;
        // The engine would rebuild too, but with the GIL and deaf to Ctrl-C.
        let is_class = |&id: &ClassId| self.graph.find(id).is_some();
        if !self.graph.is_rebuilt() && !cost.is_nan() && ids.iter().all(is_class) {
            self.rebuild(py)?;
        }
        let added = self.graph.add(op, &ids, cost);
        self.children = ids;
        let class = self.or_raise(py, added)?;
        match self.graph.proof_log() {
            None => class_id(py, class),
            Some(_) => {
                let children = Vec::from_iter(children().map(Borrowed::to_owned));
                self.class_of_row(py, op, &children, class)
            }
        }
    }

    pub fn add_term<'py>(
        &mut self,
        term: &Bound<'py, PyAny>,
        keywords: Keywords<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let Instance { pattern, classes, given, .. } =
            Instance::read(self, term, keywords, Purpose::Adding)?;
        let py = term.py();
        let class =
            self.run(py, pattern.len(), |graph, stop| graph.add_pattern(&pattern, &classes, stop))?;
        let class = self.class_of_term(py, &pattern, &given, class);
        self.recycle(pattern);
        class
    }

    pub fn lookup<'py>(
        &mut self,
        term: &Bound<'py, PyAny>,
        keywords: Keywords<'_, 'py>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (Instance { pattern, given, .. }, class) = self.find_term(term, keywords)?;
        let class = class.map(|class| self.class_of_term(term.py(), &pattern, &given, class));
        self.recycle(pattern);
        class.transpose()
    }

    /// A term, and its class if the graph holds it.
    pub fn find_term<'py>(
        &mut self,
        term: &Bound<'py, PyAny>,
        keywords: Keywords<'_, 'py>,
    ) -> PyResult<(Instance<'py>, Option<ClassId>)> {
        let mut instance = Instance::read(self, term, keywords, Purpose::Asking)?;
        if instance.is_foreign && !self.graph.is_rebuilt() {
            // A pending fold may bring the missing operator.
            self.rebuild(term.py())?;
            instance = Instance::read(self, term, keywords, Purpose::Asking)?;
        }
        let Instance { pattern, classes, is_foreign: false, .. } = &instance else {
            return Ok((instance, None));
        };
        let class = self.run(term.py(), pattern.len(), |graph, stop| {
            graph.lookup_pattern(pattern, classes, stop)
        })?;
        Ok((instance, class))
    }

    pub fn subsume<'py>(
        &mut self,
        term: &Bound<'py, PyAny>,
        keywords: Keywords<'_, 'py>,
    ) -> PyResult<()> {
        let (Instance { pattern, classes, .. }, class) = self.find_term(term, keywords)?;
        let refuse = |cause| Err(InputError::new_err(format!("{} {cause}", term::show(term)?)));
        let root = pattern.node(pattern.len() - 1);
        let PatternNode::Row { op, children } = root else {
            return refuse("is a whole class, but only a row can be subsumed");
        };
        if class.is_none() {
            return refuse("isn't in the graph");
        }
        self.run(term.py(), pattern.len(), |graph, _| {
            // The term is in the graph, so each of its subterms is.
            let mut found: Vec<ClassId> = memory::with_capacity(pattern.len())?;
            let of = |nodes: &[u32], found: &[ClassId]| -> Vec<ClassId> {
                nodes.iter().map(|&node| found[node as usize]).collect()
            };
            for node in pattern.nodes() {
                found.extend(match node {
                    PatternNode::Variable(number) => Some(classes[number as usize]),
                    PatternNode::Row { op, children } => {
                        graph.find_row(egcanon::OpId(op), &of(children, &found))
                    }
                });
            }
            graph.subsume(egcanon::OpId(op), &of(children, &found)).map(drop)
        })
    }

    pub fn add_many<'py>(
        &mut self,
        ops: &Bound<'py, PyAny>,
        child_offsets: &Bound<'py, PyAny>,
        children: &Bound<'py, PyAny>,
        costs: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Vec<ClassId>> {
        let py = ops.py();
        let child_offsets = &columns::ids("child_offsets", child_offsets)?;
        let children = &columns::integers(Spec::signed("children"), children)?;
        let costs = costs.map(columns::costs).transpose()?;
        let ops = &self.intern_many(ops)?;
        let batch = Batch { ops, child_offsets, children, costs: costs.as_deref() };
        self.run(py, ops.len() + children.len(), |graph, stop| graph.add_many(batch, stop))
    }

    /// The names of the pattern's variables, and for each match its root and their classes.
    pub fn matches<'py>(
        &mut self,
        pattern: &Bound<'py, PyAny>,
        root: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyTuple>, Vec<ClassId>)> {
        let (py, pattern) = (pattern.py(), term::read_left_side(pattern)?);
        let root = root.map(|root| self.class("root", root)).transpose()?;
        // Even a small graph may have very many matches.
        let found = self.run(py, usize::MAX, |graph, stop| graph.matches(&pattern, root, stop))?;
        Ok((PyTuple::new(py, pattern.variables.iter().map(|name| &**name))?, found))
    }

    pub fn nodes<'py>(&mut self, py: Python<'py>, class: ClassId) -> PyResult<Vec<Node<'py>>> {
        let rows = self.run(py, 0, |graph, stop| graph.nodes(class, stop))?;
        let operators = self.graph.operators();
        let node = |(op, children): (_, Vec<_>)| {
            Ok((to_python(py, operators.value(op))?, class_tuple(py, &children)?))
        };
        rows.into_iter().map(node).collect()
    }

    pub fn constant<'py>(
        &mut self,
        py: Python<'py>,
        class: ClassId,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.rebuild(py)?;
        to_optional(py, self.graph.constant(class).map(|op| self.graph.operators().value(op)))
    }

    pub fn data<'py>(&mut self, py: Python<'py>, class: ClassId) -> PyResult<Bound<'py, PyAny>> {
        self.rebuild(py)?;
        to_optional(py, self.graph.data(class))
    }

    #[inline]
    pub fn find(&self, name: &str, place: usize, id: u32) -> PyResult<ClassId> {
        let unknown =
            || InputError::new_err(format!("{name}[{place}] names class {id}, which has no row"));
        self.graph.find(ClassId(id)).ok_or_else(unknown)
    }
}
