//! The ways in which a graph comes to be: new, from an image, as a copy, or from a pickle.

use std::sync::Arc;

use egcanon::{Columns, EGraph, Saved, Workers};
use numpy::{PyArray1, PyArray2};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::context::Context;
use super::state::State;
use super::values::{Analysis, Folding};
use crate::errors::OrRaise;
use crate::image::{Image, columns_of};
use crate::signals::interruptible_if_large;
use crate::{columns, views};

/// What every graph is given: Python's `operator_key`, its `Start` or None, the `(operator,
/// function)` pairs to fold with or None, the analysis or None, and its `Explainer` or None.
#[derive(FromPyObject)]
pub struct Setup<'py>(
    Bound<'py, PyAny>,
    Bound<'py, PyAny>,
    Option<Bound<'py, PyAny>>,
    Py<PyAny>,
    Py<PyAny>,
);

/// The image, merged-away ids with their representatives, the row map, the subsumed flags, and the
/// operators that aren't the starting image's.
pub type Stored<'py, I> = (
    I,
    Bound<'py, PyArray2<u32>>,
    Bound<'py, PyArray1<u32>>,
    Option<Vec<bool>>,
    Bound<'py, PyDict>,
);

pub type Opened = (EGraph, Arc<Context>);

impl Setup<'_> {
    fn context(&self) -> Context {
        let Self(key_function, start, _, analysis, explainer) = self;
        let [analysis, explainer] = [analysis, explainer].map(|part| part.clone_ref(start.py()));
        Context::new(key_function, start.clone().unbind(), analysis, explainer)
    }

    fn finish(&self, mut graph: EGraph, mut context: Context) -> PyResult<Opened> {
        let Self(key_function, start, folds, analysis, _) = self;
        let (py, has_analysis) = (key_function.py(), !analysis.is_none(key_function.py()));
        if folds.is_some() || has_analysis {
            drop(context.operators(py)?); // Their calls need the starting image's operators.
        }
        folds.iter().try_for_each(|pairs| context.set_folds(pairs))?;
        if !start.is_none() {
            let (typed, literals): (Bound<'_, PyAny>, Bound<'_, PyAny>) =
                start.call_method0(intern!(py, "sorts"))?.extract()?;
            let (typed, literals) =
                (columns::pairs("types", Some(&typed))?, columns::ids("literals", &literals)?);
            graph.set_sorts(typed.as_chunks().0, &literals).or_raise()?;
        }
        let context = Arc::new(context);
        if folds.is_some() {
            graph.set_folder(Folding(Arc::clone(&context))).or_raise()?;
        }
        if has_analysis {
            graph.set_analysis(Analysis(Arc::clone(&context))).or_raise()?;
        }
        Ok((graph, context))
    }

    pub fn open(
        &self,
        commutative: &Bound<'_, PyAny>,
        image: Option<&Image>,
        subsumed: Option<&[bool]>,
    ) -> PyResult<Opened> {
        let (py, context) = (commutative.py(), self.context());
        let intern = |op: PyResult<Bound<'_, PyAny>>| context.operators(py)?.intern(&op?);
        let commutative = commutative.try_iter()?.map(intern).collect::<PyResult<Vec<_>>>()?;
        let size = image.map_or(0, |image| image.0.num_rows());
        let explains = !context.explainer.is_none(py);
        let graph = interruptible_if_large(py, size, |_| {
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
            let mut graph = EGraph::from_image(&start, workers)?;
            if explains {
                graph.record_proofs(&start);
            }
            subsumed.iter().try_for_each(|flags| graph.set_subsumed(flags))?;
            Ok(graph)
        })?;
        self.finish(graph, context)
    }

    pub fn restore(&self, stored: Stored<'_, Bound<'_, Image>>) -> PyResult<Opened> {
        let (image, aliases, row_map, subsumed, added) = stored;
        let (py, context) = (image.py(), self.context());
        for (id, op) in added {
            context.operators(py)?.restore(id.extract()?, &op)?;
        }
        let saved = Saved {
            image: image.get().0.clone(),
            aliases: columns::pairs("aliases", Some(&aliases))?.as_chunks().0.to_vec(),
            row_map: columns::ids("row_map", &row_map)?,
            subsumed,
        };
        let restore = |_: egcanon::Stop| EGraph::restore(&saved, Workers::default());
        self.finish(interruptible_if_large(py, saved.image.num_rows(), restore)?, context)
    }
}

impl State {
    pub fn save<'py>(&mut self, py: Python<'py>) -> PyResult<Stored<'py, Image>> {
        let Saved { image, aliases, row_map, subsumed } =
            self.run(py, self.graph.num_rows(), EGraph::save)?;
        let (aliases, row_map) = (views::pairs(py, aliases)?, PyArray1::from_vec(py, row_map));
        Ok((Image(image), aliases, row_map, subsumed, self.context.loaded_operators().added(py)?))
    }

    pub fn copy(&self, py: Python<'_>) -> PyResult<Opened> {
        let context = Arc::new(self.context.try_clone(py)?);
        let mut graph = self.graph.try_clone().or_raise()?;
        if let Some(Folding(theirs)) = graph.folder_mut() {
            *theirs = Arc::clone(&context);
        }
        if let Some(Analysis(theirs)) = graph.analysis_mut() {
            *theirs = Arc::clone(&context);
        }
        Ok((graph, context))
    }
}
