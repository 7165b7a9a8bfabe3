//! Extracted terms as Python's arrays, and their text.

use egcanon::extract::{Extracted, SharedTerms};
use egcanon::{OpId, PatternNode, Term, Value, memory};
use hashbrown::HashMap;
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use super::Ids;
use crate::columns;
use crate::errors::{InputError, OrRaise};
use crate::values::{atom, to_python, to_value};

/// Each node's operator, as an index; the nodes' child offsets and children; and the roots' nodes.
type Dag<'py> = (Ids<'py>, Ids<'py>, Ids<'py>, Ids<'py>);

/// The rows, the tree cost, the DAG cost, whether it is optimal, the DAG, and the operators by id,
/// in the order of their indices. An image's operators, whose values aren't known here, are None.
pub type Found<'py> = (Ids<'py>, f64, f64, bool, Dag<'py>, Bound<'py, PyDict>);

pub fn found<'py>(py: Python<'py>, terms: &Extracted) -> PyResult<Found<'py>> {
    let (nodes, operators) = (terms.rows().len(), PyDict::new(py));
    let (mut indices, mut ops) = (HashMap::new(), memory::with_capacity(nodes).or_raise()?);
    for (&op, value) in terms.ops().iter().zip(terms.operators()) {
        let next = indices.len() as u32;
        let index = *indices.entry(op).or_insert(next);
        if index == next {
            let is_known = !matches!(value, Value::Operator(OpId(_)));
            operators.set_item(op.0, is_known.then(|| to_python(py, value)).transpose()?)?;
        }
        ops.push(index);
    }
    let (mut offsets, mut slots) = (memory::with_capacity(nodes + 1).or_raise()?, Vec::new());
    offsets.push(0);
    for node in terms.nodes().nodes() {
        if let PatternNode::Row { children, .. } = node {
            memory::reserve(&mut slots, children.len()).or_raise()?;
            slots.extend_from_slice(children);
        }
        offsets.push(slots.len() as u32);
    }
    let copy = |ids| memory::copied(ids).or_raise().map(|ids| PyArray1::from_vec(py, ids));
    let [ops, offsets, slots] = [ops, offsets, slots].map(|ids| PyArray1::from_vec(py, ids));
    let dag = (ops, offsets, slots, copy(terms.roots())?);
    Ok((copy(terms.rows())?, terms.tree_cost, terms.dag_cost, terms.is_optimal, dag, operators))
}

/// The text of a DAG's roots, where `labels` has the name of each operator by index.
#[pyfunction]
pub fn format_terms(
    labels: &Bound<'_, PyList>,
    ops: &Bound<'_, PyAny>,
    child_offsets: &Bound<'_, PyAny>,
    children: &Bound<'_, PyAny>,
    roots: &Bound<'_, PyAny>,
) -> PyResult<String> {
    let (ops, offsets) = (columns::ids("ops", ops)?, columns::ids("child_offsets", child_offsets)?);
    let (children, roots) = (columns::ids("children", children)?, columns::ids("roots", roots)?);
    let atoms = labels.iter().map(|label| atom(&label)).collect::<PyResult<Vec<_>>>()?;
    let operators = labels.iter().map(|label| to_value(&label)).collect::<PyResult<_>>()?;
    let mut dag = Term { operators, ..Term::default() };
    let damaged = || InputError::new_err("this extraction's columns don't fit together");
    for (&op, span) in ops.iter().zip(offsets.windows(2)) {
        let below = children.get(span[0] as usize..span[1] as usize);
        let below = below.filter(|_| (op as usize) < atoms.len()).ok_or_else(damaged)?;
        dag.pattern.push_row(op, below).or_raise()?;
    }
    if roots.iter().any(|&root| root as usize >= dag.pattern.len()) {
        return Err(damaged());
    }
    Ok(SharedTerms { dag: &dag, roots: &roots, atoms: Some(&atoms) }.to_string())
}
