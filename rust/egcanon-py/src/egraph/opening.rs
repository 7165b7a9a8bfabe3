//! The ways in which a graph comes to be: new, from an image, as a copy, or from a pickle.

use std::sync::Arc;

use egcanon::{Columns, EGraph, Error, OpId, Operation, Saved, Workers};
use numpy::{PyArray1, PyArray2};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::operators::of_start;
use super::settings::{PyAnalysis, Settings};
use super::state::State;
use crate::errors::{InputError, OrRaise};
use crate::functions::{self, PyFunction};
use crate::image::{Image, columns_of};
use crate::signals::interruptible_if_large;
use crate::values::to_operator;
use crate::{columns, views};

type Object<'py> = Bound<'py, PyAny>;

/// Python's `Options`.
#[derive(FromPyObject)]
pub struct Options<'py> {
    fold: Option<Vec<(Object<'py>, Object<'py>)>>,
    functions: Bound<'py, PyDict>,
    analysis: Option<Object<'py>>,
    prune: bool,
}

/// What every graph is given: its options, its `Start` or None, and its `Explainer` or None.
#[derive(FromPyObject)]
pub struct Setup<'py>(Options<'py>, Object<'py>, Object<'py>);

/// The image, merged-away ids with their representatives, the row map, the subsumed flags, and the
/// operators that aren't the starting image's.
pub type Stored<'py, I> = (
    I,
    Bound<'py, PyArray2<u32>>,
    Bound<'py, PyArray1<u32>>,
    Option<Vec<bool>>,
    Bound<'py, PyDict>,
);

impl Setup<'_> {
    pub fn open(
        &self,
        commutative: &[Object<'_>],
        image: Option<&Image>,
        subsumed: Option<&[bool]>,
    ) -> PyResult<State> {
        let Self(options, start, explainer) = self;
        let can_wait = image.is_some()
            && commutative.is_empty()
            && !options.prune
            && options.fold.is_none()
            && options.analysis.is_none();
        let (mut operators, start_ops) = match can_wait {
            true => Default::default(),
            false => of_start(start).map(|(operators, ids)| (operators, Some(ids)))?,
        };
        let intern = |op| Ok(operators.intern(&to_operator(op)?).or_raise()?.0);
        let commutative = commutative.iter().map(intern).collect::<PyResult<Vec<_>>>()?;
        let size = image.map_or(0, |image| image.0.num_rows());
        let explains = !explainer.is_none();
        let graph = interruptible_if_large(start.py(), size, |_| {
            let workers = Workers::default();
            let start = match image {
                Some(Image(image)) if commutative.is_empty() => image.clone(),
                _ => {
                    let no_rows = || Ok(Columns { child_offsets: vec![0], ..Columns::default() });
                    let mut columns = image.map_or_else(no_rows, |image| columns_of(&image.0))?;
                    columns.commutative.extend(commutative);
                    egcanon::Image::new(columns, &workers)?
                }
            };
            let mut graph = EGraph::from_image(&start, operators, workers)?;
            if explains {
                graph.record_proofs(&start);
            }
            subsumed.iter().try_for_each(|flags| graph.set_subsumed(flags))?;
            Ok(graph)
        })?;
        self.finish(graph, start_ops)
    }

    pub fn restore(&self, stored: Stored<'_, Bound<'_, Image>>) -> PyResult<State> {
        let (image, aliases, row_map, subsumed, added) = stored;
        let (mut operators, start_ops) = of_start(&self.1)?;
        for (id, op) in added {
            let (id, op) = (OpId(id.extract()?), to_operator(&op)?);
            // An older release told some operators apart that are now one, such as 1 and 1/1.
            match operators.find(&op) {
                Ok(None) => operators.define(id, op).or_raise()?,
                _ => operators.define_fresh(id, op).or_raise()?,
            }
        }
        let saved = Saved {
            image: image.get().0.clone(),
            aliases: columns::pairs("aliases", Some(&aliases))?.as_chunks().0.to_vec(),
            row_map: columns::ids("row_map", &row_map)?,
            subsumed,
        };
        let checks_constants = self.0.fold.is_some();
        let restore = |stop: egcanon::Stop| {
            let mut graph = EGraph::restore(&saved, operators, Workers::default())?;
            if checks_constants {
                // Constants that already share a class were reported when they met.
                graph.check_constants()?;
                match graph.rebuild(stop) {
                    Ok(_) | Err(Error::Contradiction { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(graph)
        };
        let graph = interruptible_if_large(image.py(), saved.image.num_rows(), restore)?;
        let mut state = self.finish(graph, Some(start_ops))?;
        state.graph.assume_folded();
        Ok(state)
    }

    fn finish(&self, mut graph: EGraph, start_ops: Option<Arc<[OpId]>>) -> PyResult<State> {
        let Self(options, start, explainer) = self;
        let (py, mut folds, mut caches) = (start.py(), Vec::new(), Vec::new());
        if !start.is_none() {
            let (typed, literals): (Object<'_>, Object<'_>) =
                start.call_method0(intern!(py, "sorts"))?.extract()?;
            let (typed, literals) =
                (columns::pairs("types", Some(&typed))?, columns::ids("literals", &literals)?);
            graph.set_sorts(typed.as_chunks().0, &literals).or_raise()?;
        }
        if options.fold.is_some() {
            graph.check_constants().or_raise()?;
        }
        for (op, how) in options.fold.iter().flatten() {
            let value = to_operator(op)?;
            let op = graph.operators_mut().intern(&value).or_raise()?;
            graph.set_fold(op, functions::fold(value, how, &mut caches)?).or_raise()?;
            folds.push((op, how.clone().unbind()));
        }
        for (name, callable) in &options.functions {
            let name = name.extract()?;
            if Operation::from_name(name).is_some()
                || ["constant?", "same?", "data"].contains(&name)
            {
                let cause = "which expressions already have: choose another name";
                return Err(InputError::new_err(format!("functions has `{name}`, {cause}")));
            }
            let function = functions::cached(PyFunction::named(name, &callable));
            caches.push(Arc::clone(&function));
            graph.set_function(name, function);
        }
        graph.set_prune(options.prune);
        let analysis = options.analysis.clone().map(|each| Arc::new(PyAnalysis(each.unbind())));
        if let Some(analysis) = &analysis {
            graph.set_analysis(analysis.clone());
        }
        let [start, explainer] = [start, explainer].map(|part| part.clone().unbind());
        let settings = Py::new(py, Settings { start, explainer, folds, caches, analysis })?;
        Ok(State::new(graph, settings, start_ops))
    }
}

impl State {
    pub fn save<'py>(&mut self, py: Python<'py>) -> PyResult<Stored<'py, Image>> {
        let Saved { image, aliases, row_map, subsumed } =
            self.run(py, self.graph.num_rows(), EGraph::save)?;
        let (aliases, row_map) = (views::pairs(py, aliases)?, PyArray1::from_vec(py, row_map));
        Ok((Image(image), aliases, row_map, subsumed, self.added_by_id(py)?))
    }

    pub fn copy(&self, py: Python<'_>) -> PyResult<Self> {
        let graph = self.graph.try_clone().or_raise()?;
        Ok(Self::new(graph, self.settings.clone_ref(py), self.start_ops.clone()))
    }
}
