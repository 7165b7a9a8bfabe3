//! An egglog program, under `egcanon.egglog.Program`.

mod columns;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use egcanon::{Access, Primitive};
use egcanon::{Cached, Function, Stop, Value, Workers};
use egcanon_egglog::{ErrorKind, Files, Options, Program, Progress};
use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{PyTraverseError, PyVisit};

use crate::class_ids::class_array;
use crate::errors::{self, InputError, StateError, calling};
use crate::extract::Extractor;
use crate::functions::{PyFunction, cached};
use crate::json::JsonFile;
use crate::signals::interruptible;
use crate::values::to_optional;

pyo3::import_exception!(egcanon.egglog, RunError);

/// The least time between two reports of progress, each of which takes the GIL.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

#[pyclass(module = "egcanon._native")]
pub struct EgglogProgram {
    program: Program,
    functions: Vec<Arc<Cached>>,
}

/// A rule's name, line, ruleset, matches and seconds.
type RuleWork = (String, usize, String, u64, f64);

struct PyPrimitive(Arc<Cached>);

impl Primitive for PyPrimitive {
    fn call(&self, _: &mut Access, arguments: &[Value]) -> egcanon::Result<Option<Value>> {
        self.0.call(arguments)
    }

    fn needs_calling_thread(&self) -> bool {
        true
    }
}

/// The exception for a command's error, with its place and the output before it.
fn raised(py: Python<'_>, error: egcanon_egglog::Error) -> PyErr {
    let exception = match error.kind {
        ErrorKind::Input => InputError::new_err(error.to_string()),
        ErrorKind::Interrupted => errors::to_python(egcanon::Error::Interrupted),
        ErrorKind::Callback => errors::to_python(egcanon::Error::Callback),
        ErrorKind::OutOfMemory => errors::to_python(egcanon::Error::OutOfMemory),
        _ => RunError::new_err(error.to_string()),
    };
    let (value, known) = (exception.value(py), |number| (number > 0).then_some(number));
    // A function's own exception may refuse attributes, and then goes without.
    if !value.hasattr("output").unwrap_or(true) {
        _ = value.setattr("output", &error.output);
    }
    if matches!(error.kind, ErrorKind::Input | ErrorKind::Run) {
        _ = value.setattr("file", &error.file);
        _ = value.setattr("line", known(error.line));
        _ = value.setattr("column", known(error.column));
        _ = value.setattr("cause", &error.message);
    }
    exception
}

/// Runs `work` without the GIL, until it ends or a signal handler raises.
fn working<T: Send>(
    this: &Bound<'_, EgglogProgram>,
    work: impl FnOnce(&mut Program, Stop) -> egcanon_egglog::Result<T> + Send,
) -> PyResult<T> {
    let (py, mut failure) = (this.py(), None);
    let mut borrowed = this.try_borrow_mut().map_err(|_| {
        StateError::new_err("this Program is in use by another call; use it from one at a time")
    })?;
    let program = &mut borrowed.program;
    let outcome = interruptible(py, |stop| {
        Ok(work(program, stop).map_err(|error| failure = Some(error)).ok())
    });
    match (outcome, failure) {
        (Ok(Some(result)), _) => Ok(result),
        (Ok(None), failure) => Err(raised(py, failure.expect("the work failed"))),
        (Err(interrupt), failure) => {
            _ = interrupt.value(py).setattr("output", failure.as_ref().map_or("", |f| &f.output));
            Err(interrupt)
        }
    }
}

/// A program's text. Bytes that weren't UTF-8 have become lone surrogates, and are refused.
fn checked_text<'a>(text: &'a Bound<'_, PyString>, file: Option<&str>) -> PyResult<&'a str> {
    text.to_str().or_else(|error| {
        let start: isize = error.value(text.py()).getattr("start")?.extract()?;
        let line = text.call_method1("count", ("\n", 0, start))?.extract::<usize>()? + 1;
        let place = file.map_or(format!("line {line}"), |file| format!("{file}:{line}"));
        Err(InputError::new_err(format!("{place}: the text isn't UTF-8; save it as that")))
    })
}

#[pymethods]
impl EgglogProgram {
    #[new]
    fn new(py: Python<'_>, threads: Option<usize>) -> PyResult<Self> {
        let program = Program::new(threads.map_or_else(Workers::default, Workers::new));
        Ok(Self { program: program.map_err(|error| raised(py, error))?, functions: Vec::new() })
    }

    #[pyo3(signature = (directory, *, is_confined))]
    fn set_files(&mut self, directory: PathBuf, is_confined: bool) {
        self.program.set_files(match is_confined {
            true => Files::Within(directory),
            false => Files::Anywhere { facts: directory },
        });
    }

    fn add_function(
        &mut self,
        name: &str,
        inputs: Vec<String>,
        output: &str,
        function: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let inputs: Vec<_> = inputs.iter().map(String::as_str).collect();
        let cache = cached(PyFunction::named(name, function));
        self.functions.push(cache.clone());
        let added = self.program.add_primitive(name, &inputs, output, Arc::new(PyPrimitive(cache)));
        added.map_err(|error| raised(function.py(), error))
    }

    #[pyo3(signature = (text, *, file=None, time_limit=None, max_rows=None, progress=None))]
    fn run(
        this: &Bound<'_, Self>,
        text: &Bound<'_, PyString>,
        file: Option<Bound<'_, PyString>>,
        time_limit: Option<f64>,
        max_rows: Option<usize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<String> {
        let file = file.as_ref().map(|file| file.to_string_lossy());
        let (text, file) = (checked_text(text, file.as_deref())?, file.as_deref());
        let time_limit = time_limit.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        working(this, |program, stop| {
            let (mut due, has_raised) = (Instant::now(), std::cell::Cell::new(false));
            let mut report = |now: &Progress| {
                if let Some(progress) = progress.as_ref().filter(|_| Instant::now() >= due) {
                    due = Instant::now() + PROGRESS_INTERVAL;
                    let arguments = (now.iterations, now.rows, now.ruleset);
                    // Ctrl-C may land in there.
                    has_raised.set(calling(|py| progress.call1(py, arguments)).is_err());
                }
            };
            let progress = progress.is_some().then_some(&mut report as _);
            let stop: Option<Stop> = Some(&mut || has_raised.get() || stop());
            let options = Options { file, time_limit, max_rows, stop, progress, print: None };
            program.run_with(text, options)
        })
    }

    fn evaluate<'py>(this: &Bound<'py, Self>, text: &str) -> PyResult<Bound<'py, PyAny>> {
        let value = working(this, |program, _| {
            program.evaluate(text).map(|(sort, value)| (sort != "Unit").then_some(value))
        })?;
        to_optional(this.py(), value.as_ref())
    }

    fn sizes(this: &Bound<'_, Self>) -> PyResult<Vec<(String, usize)>> {
        working(this, |program, _| program.sizes())
    }

    /// The costliest rule comes first.
    fn report(this: &Bound<'_, Self>) -> PyResult<Vec<RuleWork>> {
        let rules = working(this, |program, _| Ok(program.report()))?.into_iter();
        Ok(rules
            .map(|rule| (rule.name, rule.line, rule.ruleset, rule.matches, rule.seconds))
            .collect())
    }

    /// Each column's sort, and its values as an array or a list.
    fn table<'py>(
        this: &Bound<'py, Self>,
        name: &str,
    ) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
        let found = working(this, |program, _| program.table(name))?.into_iter();
        found.map(|(sort, column)| Ok((sort, columns::to_python(this.py(), column)?))).collect()
    }

    fn insert<'py>(
        this: &Bound<'py, Self>,
        name: &str,
        columns: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let columns = columns.iter().map(columns::from_python).collect::<PyResult<Vec<_>>>()?;
        let classes = working(this, |program, stop| program.insert(name, columns, stop))?;
        classes.map(|classes| class_array(this.py(), classes)).transpose()
    }

    fn export(this: &Bound<'_, Self>, roots: Vec<String>) -> PyResult<JsonFile> {
        let roots: Vec<_> = roots.iter().map(String::as_str).collect();
        JsonFile::new(this.py(), working(this, |program, _| program.export(&roots))?)
    }

    /// The classes of these expressions, and the rows that they reach.
    fn extractor<'py>(
        this: &Bound<'py, Self>,
        roots: Vec<String>,
    ) -> PyResult<(Bound<'py, PyAny>, Extractor)> {
        let roots: Vec<_> = roots.iter().map(String::as_str).collect();
        let (classes, part) = working(this, |program, stop| program.part(&roots, stop))?;
        Ok((class_array(this.py(), classes)?, Extractor::of(this.py(), part)?))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.functions.iter().try_for_each(|cache| {
            let function = &**cache.function() as &dyn std::any::Any;
            visit.call(function.downcast_ref::<PyFunction>().map(|function| &function.callable))
        })
    }
}
