//! Terms and patterns, from nested tuples or from text.

use std::fmt::{self, Write};
use std::sync::Arc;

use egcanon::{Error, Object, PatternNode, Term, Value, memory};
use hashbrown::HashMap;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyString, PyTuple};

use crate::class_ids::is_class_id;
use crate::errors::{InputError, OrRaise, to_python as to_exception};
use crate::values::{is_array_id, plain_text, reference_count, to_operator, to_python, to_value};

/// Messages and rules' names show this much of a term.
const BYTES_SHOWN: usize = 200;

/// A variable of a pattern: `Var("a")`, or `Var("?a")`, is what text writes as `?a`.
#[pyclass(frozen, eq, hash, module = "egcanon")]
#[derive(PartialEq, Hash)]
pub struct Var {
    /// The name, with no question mark.
    #[pyo3(get)]
    pub name: String,
}

#[pymethods]
impl Var {
    #[new]
    fn new(name: &str) -> PyResult<Self> {
        let name = name.strip_prefix('?').unwrap_or(name).to_owned();
        if name.is_empty() {
            return Err(InputError::new_err("a variable's name can't be empty"));
        }
        Ok(Self { name })
    }

    fn __getnewargs__(&self) -> (String,) {
        (format!("?{}", self.name),)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("Var({})", PyString::new(py, &self.name).repr()?))
    }
}

/// A variable may be written `"a"`, `"?a"` or `Var("a")`.
pub fn variable_name<'a>(variable: &'a Bound<'_, PyAny>) -> PyResult<&'a str> {
    if let Ok(text) = variable.cast::<PyString>() {
        let text = text.to_str()?;
        Ok(text.strip_prefix('?').unwrap_or(text))
    } else if let Ok(var) = variable.cast_exact::<Var>() {
        Ok(&var.get().name)
    } else {
        let kind = variable.get_type().name()?;
        Err(PyTypeError::new_err(format!("a variable must be a name or a Var, not {kind}")))
    }
}

/// What [`read_tuples`] builds. Each method appends a node, and returns its index.
pub trait Builder<'py> {
    fn row(&mut self, op: &Bound<'py, PyAny>, children: &[u32]) -> PyResult<u32>;
    fn variable(&mut self, name: &str) -> PyResult<u32>;
    fn class(&mut self, id: &Bound<'py, PyAny>) -> PyResult<u32>;
    /// A string that stands as a child, with no tuple of its own around it.
    fn bare_string(&mut self, text: &Bound<'py, PyAny>) -> PyResult<u32>;
}

#[derive(Default)]
struct Reading {
    term: Term,
    /// A name that a bare string has after a question mark.
    likely_variable: Option<String>,
}

impl<'py> Builder<'py> for Reading {
    fn row(&mut self, op: &Bound<'py, PyAny>, children: &[u32]) -> PyResult<u32> {
        self.term.push(to_operator(op)?, children).or_raise()
    }

    fn variable(&mut self, name: &str) -> PyResult<u32> {
        self.term.push_variable(name).or_raise()
    }

    fn class(&mut self, id: &Bound<'py, PyAny>) -> PyResult<u32> {
        self.term.push(to_value(id)?, &[]).or_raise()
    }

    fn bare_string(&mut self, text: &Bound<'py, PyAny>) -> PyResult<u32> {
        let name = plain_text(text).and_then(|text| text.strip_prefix('?'));
        if let Some(name) = name.filter(|name| name.starts_with(char::is_alphabetic)) {
            self.likely_variable.get_or_insert_with(|| name.into());
        }
        self.row(text, &[])
    }
}

impl Reading {
    fn of(source: &Bound<'_, PyAny>) -> PyResult<Self> {
        let mut reading = Self::default();
        match source.cast::<PyString>() {
            Ok(text) => reading.term = read_text(text)?,
            Err(_) => read_tuples(source, &mut reading)?,
        }
        Ok(reading)
    }
}

/// A whole term or pattern, for which a string is text.
pub fn read(source: &Bound<'_, PyAny>) -> PyResult<Term> {
    Ok(Reading::of(source)?.term)
}

/// A pattern to match. One whose only variables are strings would silently match nothing.
pub fn read_left_side(source: &Bound<'_, PyAny>) -> PyResult<Term> {
    match Reading::of(source)? {
        Reading { term, likely_variable: Some(name) } if term.variables.is_empty() => {
            Err(string_for_variable(&name))
        }
        Reading { term, .. } => Ok(term),
    }
}

pub fn read_text(text: &Bound<'_, PyString>) -> PyResult<Term> {
    let not_text = |error: PyErr| InputError::new_err(error.value(text.py()).to_string());
    let source = text.to_str().map_err(not_text)?;
    source.parse().map_err(|error| match error {
        Error::Input(message) if source.len() <= BYTES_SHOWN => {
            InputError::new_err(format!("{message}, in {text:?}"))
        }
        other => to_exception(other),
    })
}

/// Visits a term's nodes, children first. A subterm that is one object is visited once.
pub fn read_tuples<'py>(root: &Bound<'py, PyAny>, builder: &mut impl Builder<'py>) -> PyResult<()> {
    // The root keeps every subterm alive, so no two of them have one address.
    let mut seen: HashMap<usize, u32> = HashMap::new();
    // The tuples that are being read, each with the place of its next child.
    let mut open: Vec<(Bound<'py, PyTuple>, usize)> = Vec::new();
    // The nodes of the subterms whose parent is still to come.
    let mut done: Vec<u32> = Vec::new();
    let mut next = root.clone();
    loop {
        if next.is_exact_instance_of::<PyString>() {
            memory::push(&mut done, builder.bare_string(&next)?).or_raise()?;
        } else if next.is_exact_instance_of::<PyInt>() {
            memory::push(&mut done, builder.row(&next, &[])?).or_raise()?;
        } else if let Some(&node) = seen.get(&next.as_ptr().addr()) {
            memory::push(&mut done, node).or_raise()?;
        } else if let Ok(tuple) = next.cast::<PyTuple>() {
            if tuple.is_empty() {
                return Err(InputError::new_err("a term can't be `()`, which has no operator"));
            }
            memory::push(&mut open, (tuple.clone(), 1)).or_raise()?;
        } else {
            let node = leaf(&next, builder)?;
            remember(&mut seen, &next, node)?;
            memory::push(&mut done, node).or_raise()?;
        }
        next = loop {
            let is_root = open.len() == 1;
            let Some((tuple, place)) = open.last_mut() else { return Ok(()) };
            if *place < tuple.len() {
                *place += 1;
                break tuple.get_item(*place - 1)?;
            }
            let first = done.len() + 1 - *place;
            let node = row(&*tuple.get_borrowed_item(0)?, &done[first..], builder)?;
            if is_root {
                return Ok(());
            }
            done.truncate(first);
            memory::push(&mut done, node).or_raise()?;
            remember(&mut seen, tuple, node)?;
            open.pop();
        };
    }
}

/// Notes a subterm's node, unless only its parent and the reader refer to it.
#[inline]
fn remember(seen: &mut HashMap<usize, u32>, subterm: &Bound<'_, PyAny>, node: u32) -> PyResult<()> {
    if reference_count(subterm.as_unbound()) > 2 {
        seen.try_reserve(1).or_raise()?;
        seen.insert(subterm.as_ptr().addr(), node);
    }
    Ok(())
}

fn leaf<'py>(item: &Bound<'py, PyAny>, builder: &mut impl Builder<'py>) -> PyResult<u32> {
    if let Ok(var) = item.cast_exact::<Var>() {
        builder.variable(&var.get().name)
    } else if is_class_id(item)? {
        builder.class(item)
    } else if item.is_exact_instance_of::<PyList>() {
        Err(PyTypeError::new_err("a term is a tuple `(op, *children)`, not a list"))
    } else if is_array_id(item)? {
        Err(InputError::new_err(format!(
            "the leaf {item} is a numpy.uint32, as the ids in an image's arrays are: \
             write `egcanon.ClassId(id)` for that class, or `int(id)` for the number"
        )))
    } else {
        builder.row(item, &[])
    }
}

#[inline]
fn row<'py>(
    op: &Bound<'py, PyAny>,
    children: &[u32],
    builder: &mut impl Builder<'py>,
) -> PyResult<u32> {
    match op.cast_exact::<Var>().map(|var| &var.get().name) {
        Ok(name) if children.is_empty() => builder.variable(name),
        Ok(name) => Err(InputError::new_err(format!("variable ?{name} can't be an operator"))),
        Err(_) => builder.row(op, children),
    }
}

/// The nested tuples that S-expression text stands for.
///
/// | Text | Is |
/// | --- | --- |
/// | `(f x y)`, `(f)` | `("f", "x", "y")`, `"f"` |
/// | `?a` | `Var("a")` |
/// | `7`, `1/3`, `-2.5`, `1e9`, `inf`, `nan`, `True` | An int, a `Fraction`, a float, a bool |
/// | `"a b"`, `"7"` | A string, with JSON's escapes |
/// | Any other atom, such as `+` | A string |
/// | From `;` to the end of the line | A comment |
#[pyfunction]
pub fn parse<'py>(text: &Bound<'py, PyString>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (py, term) = (text.py(), read_text(text)?);
    let mut nodes: Vec<Bound<'py, PyAny>> = memory::with_capacity(term.pattern.len()).or_raise()?;
    for node in term.pattern.nodes() {
        nodes.push(match node {
            PatternNode::Variable(number) => {
                Bound::new(py, Var { name: term.variables[number as usize].to_string() })?
                    .into_any()
            }
            PatternNode::Row { op, children: [] } => to_python(py, &term.operators[op as usize])?,
            PatternNode::Row { op, children } => {
                let op = to_python(py, &term.operators[op as usize])?;
                let children = children.iter().map(|&child| &nodes[child as usize]);
                PyTuple::new(py, [&op].into_iter().chain(children).collect::<Vec<_>>())?.into_any()
            }
        });
    }
    Ok(nodes.pop())
}

/// A term on one line. Text stays as it was written, and tuples are cut short if they are long.
pub fn show(source: &Bound<'_, PyAny>) -> PyResult<String> {
    if let Ok(text) = source.cast::<PyString>()
        && let Some(text) = text.to_str().ok().filter(|text| !text.contains(';'))
    {
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        return Ok(lines.collect::<Vec<_>>().join(" "));
    }
    let (mut term, mut line) = (read(source)?, Line::default());
    for op in &mut term.operators {
        if let Value::Object(object) = op {
            line.objects.push(Arc::clone(object));
            *op = format!("{PLACEHOLDER}{}", line.objects.len() - 1).into();
        }
    }
    _ = write!(line, "{term}");
    Ok(line.text)
}

/// Stands for an object, which the printer would put in quotes. A rule with the operator `(1, 2)`
/// would then have the name of one with the string `"(1, 2)"`.
const PLACEHOLDER: char = '\u{fffc}';

#[derive(Default)]
struct Line {
    text: String,
    objects: Vec<Arc<dyn Object>>,
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // A DAG may be exponentially long as a tree, and only an error stops the printer.
        if self.text.len() > BYTES_SHOWN {
            self.text.push('…');
            return Err(fmt::Error);
        }
        let place = text.strip_prefix(PLACEHOLDER).and_then(|place| place.parse::<usize>().ok());
        match place.and_then(|place| self.objects.get(place)) {
            Some(object) => write!(self.text, "{object}"),
            None => self.text.write_str(text),
        }
    }
}

#[cold]
pub fn string_for_variable(name: &str) -> PyErr {
    InputError::new_err(format!(
        "inside a tuple, \"?{name}\" is a string and no variable: write `Var(\"{name}\")`, \
         or for that string's leaf, `(\"?{name}\",)`"
    ))
}
