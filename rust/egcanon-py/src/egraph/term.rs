//! Terms and patterns: nested tuples or text, and the variables in them.

use egcanon::syntax::{self, Atom, Token};
use egcanon::{Pattern, memory};
use hashbrown::HashMap;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyString, PyTuple};

use super::numbers;
use super::operators::Operators;
use crate::errors::{InputError, OrRaise};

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

/// Variables, numbered in the order in which they were first met.
#[derive(Default)]
pub struct Variables(HashMap<Box<str>, u32>);

impl Variables {
    pub fn number(&mut self, name: &str) -> u32 {
        self.get(name).unwrap_or_else(|| {
            let number = self.0.len() as u32;
            self.0.insert(name.into(), number);
            number
        })
    }

    pub fn get(&self, name: &str) -> Option<u32> {
        self.0.get(name).copied()
    }

    pub fn names(&self) -> Vec<&str> {
        let mut names = vec![""; self.0.len()];
        self.0.iter().for_each(|(name, &number)| names[number as usize] = name);
        names
    }
}

/// Reads a term or pattern. `variable` numbers its variables.
pub fn read(
    term: &Bound<'_, PyAny>,
    operators: &mut Operators,
    variable: impl FnMut(&str) -> PyResult<u32>,
) -> PyResult<Pattern> {
    Ok(Reader::read(term, Some(operators), variable)?.pattern)
}

/// Refuses what [`read`] would in any graph, and counts the nodes that aren't variables.
pub fn check(
    term: &Bound<'_, PyAny>,
    variable: impl FnMut(&str) -> PyResult<u32>,
) -> PyResult<usize> {
    Ok(Reader::read(term, None, variable)?.rows)
}

struct Reader<'a, F> {
    pattern: Pattern,
    /// The nodes of the subterms whose parent is still to come.
    done: Vec<u32>,
    /// Without them, nothing is built, and only `rows` is counted.
    operators: Option<&'a mut Operators>,
    rows: usize,
    variable: F,
}

impl<'a, F: FnMut(&str) -> PyResult<u32>> Reader<'a, F> {
    fn read(
        term: &Bound<'_, PyAny>,
        operators: Option<&'a mut Operators>,
        variable: F,
    ) -> PyResult<Self> {
        let mut reader =
            Self { pattern: Pattern::default(), done: Vec::new(), operators, rows: 0, variable };
        match term.cast::<PyString>() {
            Ok(text) => reader.text(text)?,
            Err(_) => reader.tuples(term)?,
        }
        Ok(reader)
    }

    fn text(&mut self, text: &Bound<'_, PyString>) -> PyResult<()> {
        for token in tokens(text)? {
            if let Atom::Var(name) = token.atom {
                self.push_variable(name)?;
                continue;
            }
            let op = match &mut self.operators {
                Some(operators) => operators.intern_atom(text.py(), &token)?,
                None => 0,
            };
            self.push_row(op, token.arity as usize)?;
        }
        Ok(())
    }

    fn tuples(&mut self, root: &Bound<'_, PyAny>) -> PyResult<()> {
        // The root keeps every subterm alive, so no two of them have one address.
        let mut seen: HashMap<usize, u32> = HashMap::new();
        // The tuples that are being read, each with the place of its next child.
        let mut open: Vec<(Bound<'_, PyTuple>, usize)> = Vec::new();
        let mut next = root.clone();
        loop {
            if next.is_exact_instance_of::<PyString>() || next.is_exact_instance_of::<PyInt>() {
                self.push_node(&next, 0)?;
            } else if let Some(&node) = seen.get(&next.as_ptr().addr()) {
                memory::push(&mut self.done, node).or_raise()?;
            } else if let Ok(tuple) = next.cast::<PyTuple>() {
                if tuple.is_empty() {
                    return Err(InputError::new_err("a term can't be `()`, which has no operator"));
                }
                memory::push(&mut open, (tuple.clone(), 1)).or_raise()?;
            } else if next.is_exact_instance_of::<PyList>() {
                return Err(PyTypeError::new_err(
                    "a term is a tuple `(op, *children)`, not a list",
                ));
            } else {
                seen.try_reserve(1).or_raise()?;
                seen.insert(next.as_ptr().addr(), self.push_node(&next, 0)?);
            }
            next = loop {
                let Some((tuple, place)) = open.last_mut() else { return Ok(()) };
                if *place < tuple.len() {
                    *place += 1;
                    break tuple.get_item(*place - 1)?;
                }
                let node = self.push_node(&*tuple.get_borrowed_item(0)?, *place - 1)?;
                seen.try_reserve(1).or_raise()?;
                seen.insert(tuple.as_ptr().addr(), node);
                open.pop();
            };
        }
    }

    #[inline]
    fn push_node(&mut self, op: &Bound<'_, PyAny>, arity: usize) -> PyResult<u32> {
        let op = match (op.cast_exact::<Var>(), &mut self.operators) {
            (Ok(var), _) if arity == 0 => return self.push_variable(&var.get().name),
            (Ok(var), _) => {
                let name = &var.get().name;
                return Err(InputError::new_err(format!("variable ?{name} can't be an operator")));
            }
            (_, Some(operators)) => operators.intern_in_term(op)?,
            (_, None) => op.hash().map(|_| 0)?,
        };
        self.push_row(op, arity)
    }

    #[inline]
    fn push_row(&mut self, op: u32, arity: usize) -> PyResult<u32> {
        self.rows += 1;
        if self.operators.is_none() {
            return Ok(0);
        }
        let first = self.done.len() - arity;
        let node = self.pattern.push_row(op, &self.done[first..]).or_raise()?;
        self.done.truncate(first);
        memory::push(&mut self.done, node).or_raise().map(|()| node)
    }

    fn push_variable(&mut self, name: &str) -> PyResult<u32> {
        let variable = (self.variable)(name)?;
        if self.operators.is_none() {
            return Ok(0);
        }
        let node = self.pattern.push_variable(variable).or_raise()?;
        memory::push(&mut self.done, node).or_raise().map(|()| node)
    }
}

fn tokens<'a>(text: &'a Bound<'_, PyString>) -> PyResult<Vec<Token<'a>>> {
    let not_text = |error: PyErr| InputError::new_err(error.value(text.py()).to_string());
    let source = text.to_str().map_err(not_text)?;
    syntax::parse(source).map_err(|error| {
        let quoted = (source.len() <= BYTES_SHOWN).then(|| text.repr().ok()).flatten();
        InputError::new_err(quoted.map_or(error.to_string(), |text| format!("{error}, in {text}")))
    })
}

/// The nested tuples that S-expression text stands for. `?a` becomes `Var("a")`.
#[pyfunction]
pub fn parse<'py>(text: &Bound<'py, PyString>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let py = text.py();
    let mut done: Vec<Bound<'py, PyAny>> = Vec::new();
    for Token { atom, arity, .. } in tokens(text)? {
        let mut term = match atom {
            Atom::Var(name) => Bound::new(py, Var { name: name.into() })?.into_any(),
            Atom::Int(value) => PyInt::new(py, value).into_any(),
            Atom::BigInt(digits) => numbers::big_int(py, digits)?,
            Atom::Float(value) => value.into_pyobject(py)?.into_any(),
            Atom::Symbol(text) => PyString::new(py, &text).into_any(),
        };
        if arity > 0 {
            let first = done.len() - arity as usize;
            done.insert(first, term);
            term = PyTuple::new(py, done.drain(first..))?.into_any();
        }
        memory::push(&mut done, term).or_raise()?;
    }
    Ok(done.pop())
}

/// A term that [`read`] accepts as text on one line. Tuples are cut short if they are long.
pub fn show(term: &Bound<'_, PyAny>, text: &mut String) -> PyResult<()> {
    if let Ok(source) = term.cast::<PyString>() {
        let mut lines = source.to_str()?.lines().map(str::trim).filter(|line| !line.is_empty());
        text.push_str(lines.next().unwrap_or_default());
        lines.for_each(|line| text.extend([" ", line]));
        return Ok(());
    }
    let end = text.len() + BYTES_SHOWN;
    // None stands for a closing parenthesis.
    let mut pending = vec![Some(term.clone())];
    while let Some(item) = pending.pop() {
        let Some(item) = item else {
            text.push(')');
            continue;
        };
        if !item.is(term) {
            text.push(' ');
        }
        if text.len() > end {
            text.push('…');
            break;
        }
        match item.cast::<PyTuple>() {
            Ok(tuple) if tuple.len() > 1 => {
                text.push('(');
                show_atom(&tuple.get_item(0)?, text);
                pending.push(None);
                pending.extend(tuple.iter().take(BYTES_SHOWN).skip(1).rev().map(Some));
            }
            Ok(tuple) => show_atom(&tuple.get_item(0)?, text),
            Err(_) => show_atom(&item, text),
        }
    }
    Ok(())
}

fn show_atom(op: &Bound<'_, PyAny>, text: &mut String) {
    if let Ok(var) = op.cast_exact::<Var>() {
        text.extend(["?", &var.get().name]);
        return;
    }
    let shown = numbers::shown(op.str());
    let is_symbol = |tokens: Vec<Token>| tokens[0].atom == Atom::Symbol(shown.as_str().into());
    if op.is_instance_of::<PyString>() && !syntax::parse(&shown).is_ok_and(is_symbol) {
        text.push_str(&format!("{shown:?}"));
    } else {
        text.push_str(&shown);
    }
}
