//! Extraction from an `EGraph`.

use egcanon::extract::{Costs, Part};
use egcanon::{ClassId, EGraph as Graph, OpId, Operators, Stop, Value};
use hashbrown::HashMap;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};

use super::found::{Found, found};
use super::{Extractor, deadline, method_named};
use crate::class_ids::{class_array, class_tuple};
use crate::columns;
use crate::egraph::EGraph;
use crate::errors::{InputError, OrRaise, calling};
use crate::values::{to_operator, to_python};

/// Pairs of an operator and its cost.
type Priced<'py> = Vec<(Bound<'py, PyAny>, f64)>;

/// The roots' representatives, and their terms.
#[pyfunction]
pub fn extract_in_place<'py>(
    graph: &EGraph,
    roots: &Bound<'py, PyAny>,
    costs: Priced<'py>,
    method: &str,
    seconds: Option<f64>,
) -> PyResult<(Bound<'py, PyAny>, Found<'py>)> {
    let (method, deadline) = (method_named(method)?, deadline(seconds));
    let (representatives, terms) =
        with_request(graph, roots, costs, |graph, roots, costs, stop| {
            graph.extract(roots, costs, method, deadline, stop)
        })?;
    Ok((representatives, found(roots.py(), &terms)?))
}

/// The roots' representatives, and a copy of the rows that they reach.
///
/// `pricing` is a cost function, with one that checks what it returns. It may use the graph.
#[pyfunction]
pub fn graph_extractor<'py>(
    graph: &EGraph,
    roots: &Bound<'py, PyAny>,
    costs: Priced<'py>,
    pricing: Option<(Bound<'py, PyAny>, Bound<'py, PyAny>)>,
) -> PyResult<(Bound<'py, PyAny>, Extractor)> {
    let (representatives, mut part) = with_request(graph, roots, costs, Graph::part)?;
    if let Some((function, check)) = pricing {
        let objects = operator_objects(roots.py(), &part)?;
        let cost = |op: OpId, children: &[ClassId]| {
            let cost = function.call1((&objects[&op], class_tuple(roots.py(), children)?))?;
            let is_plain =
                cost.is_exact_instance_of::<PyFloat>() || cost.is_exact_instance_of::<PyInt>();
            match is_plain.then(|| cost.extract::<f64>()) {
                Some(Ok(cost)) if cost >= 0.0 => Ok(cost),
                _ => check.call1((cost, &objects[&op]))?.extract(),
            }
        };
        part.set_costs(|op, children| calling(|_| cost(op, children))).or_raise()?;
    }
    Ok((representatives, Extractor::of(roots.py(), part)?))
}

/// The Python object of each operator that a part has.
pub fn operator_objects<'py>(
    py: Python<'py>,
    part: &Part,
) -> PyResult<HashMap<OpId, Bound<'py, PyAny>>> {
    part.operators().map(|(op, value)| Ok((op, to_python(py, value)?))).collect()
}

fn with_request<'py, T: Send>(
    graph: &EGraph,
    roots: &Bound<'py, PyAny>,
    costs: Priced<'py>,
    work: impl FnOnce(&mut Graph, &[ClassId], &Costs, Stop) -> egcanon::Result<T> + Send,
) -> PyResult<(Bound<'py, PyAny>, T)> {
    let py = roots.py();
    let mut roots: Vec<ClassId> = bytemuck::cast_vec(columns::ids("roots", roots)?);
    let costs = costs.iter().map(|(op, cost)| Ok((to_operator(op)?, *cost)));
    let costs = costs.collect::<PyResult<Vec<_>>>()?;
    let result = graph.with(|state| {
        if let Some(place) = roots.iter().position(|&root| state.graph.find(root).is_none()) {
            let ClassId(id) = roots[place];
            let message = format!("roots[{place}] names class {id}, which has no row");
            return Err(InputError::new_err(message));
        }
        // A fold may yet make one of the operators.
        state.rebuild(py)?;
        let costs = by_id(state.graph.operators(), &costs);
        let size = state.graph.num_rows();
        let result = state.run(py, size, |graph, stop| work(graph, &roots, &costs, stop))?;
        roots.iter_mut().for_each(|root| *root = state.graph.find(*root).unwrap_or(*root));
        Ok(result)
    })?;
    Ok((class_array(py, roots)?, result))
}

/// A name stands for all the operators that have it, and a cost by id goes before one by name.
fn by_id(operators: &Operators, costs: &[(Value, f64)]) -> Costs {
    let (mut named, mut numbered) = (Vec::new(), Vec::new());
    for (value, cost) in costs {
        match (value, operators.find(value)) {
            (&Value::Operator(op), _) => numbered.push((op, *cost)),
            (_, Ok(op)) => named.extend(op.map(|op| (op, *cost))),
            (_, Err(_)) => {
                let namesakes = operators.iter().filter(|&(_, other)| other == value);
                named.extend(namesakes.map(|(op, _)| (op, *cost)));
            }
        }
    }
    named.into_iter().chain(numbered).collect()
}
