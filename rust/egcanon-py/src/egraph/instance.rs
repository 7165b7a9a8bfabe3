//! A term in one graph's operator ids, with a class for each of its variables.

use egcanon::{ClassId, OpId, Pattern, PatternNode, Term, Value, memory};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::state::State;
use super::term::{self, Builder};
use crate::errors::{InputError, OrRaise};
use crate::values::plain_text;

pub type Keywords<'a, 'py> = Option<&'a Bound<'py, PyDict>>;

#[derive(Default)]
pub struct Instance<'py> {
    /// Each use of a variable or of a class id is a variable of its own.
    pub pattern: Pattern,
    pub classes: Vec<ClassId>,
    /// The same ids as the caller gave them, which the proof log tells apart.
    pub given: Vec<Bound<'py, PyAny>>,
    /// Whether it has an operator that the graph lacks. Only a question's may.
    pub is_foreign: bool,
}

/// What becomes of an operator that the graph lacks.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Adding,
    Asking,
}

struct Reader<'a, 'py> {
    state: &'a mut State,
    keywords: Keywords<'a, 'py>,
    purpose: Purpose,
    instance: Instance<'py>,
}

impl<'py> Instance<'py> {
    pub fn read(
        state: &mut State,
        source: &Bound<'py, PyAny>,
        keywords: Keywords<'_, 'py>,
        purpose: Purpose,
    ) -> PyResult<Self> {
        for (name, class) in keywords.into_iter().flatten() {
            state.class(name.extract()?, &class)?;
        }
        let instance = Self { pattern: std::mem::take(&mut state.pattern), ..Self::default() };
        let mut reader = Reader { state, keywords, purpose, instance };
        match source.cast::<PyString>() {
            Ok(text) => reader.parsed(&term::read_text(text)?)?,
            Err(_) => term::read_tuples(source, &mut reader)?,
        }
        Ok(reader.instance)
    }
}

impl<'py> Reader<'_, 'py> {
    fn parsed(&mut self, term: &Term) -> PyResult<()> {
        for node in term.pattern.nodes() {
            match node {
                PatternNode::Variable(number) => self.variable(&term.variables[number as usize])?,
                PatternNode::Row { op, children } => {
                    let op = self.operator(&term.operators[op as usize])?;
                    self.push_row(op, children)?
                }
            };
        }
        Ok(())
    }

    #[inline]
    fn operator(&mut self, value: &Value) -> PyResult<Option<OpId>> {
        let operators = self.state.graph.operators_mut();
        match self.purpose {
            Purpose::Adding => operators.intern(value).map(Some).or_raise(),
            Purpose::Asking => operators.find(value).or_raise(),
        }
    }

    #[inline]
    fn push_row(&mut self, op: Option<OpId>, children: &[u32]) -> PyResult<u32> {
        self.instance.is_foreign |= op.is_none();
        self.instance.pattern.push_row(op.map_or(0, |op| op.0), children).or_raise()
    }

    fn keyword(&self, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.keywords.map_or(Ok(None), |keywords| keywords.get_item(name))
    }
}

impl<'py> Builder<'py> for Reader<'_, 'py> {
    #[inline]
    fn row(&mut self, op: &Bound<'py, PyAny>, children: &[u32]) -> PyResult<u32> {
        let op = match (self.purpose, plain_text(op)) {
            (Purpose::Adding, _) => Some(self.state.intern(op)?),
            (_, Some(text)) => self.state.graph.operators().find_text(text).or_raise()?,
            (_, None) => self.operator(&self.state.operator_value(op)?)?,
        };
        self.push_row(op, children)
    }

    fn variable(&mut self, name: &str) -> PyResult<u32> {
        let id = self.keyword(name)?.ok_or_else(|| {
            InputError::new_err(format!("the term has ?{name}, but no keyword gives it a class"))
        })?;
        self.class(&id)
    }

    fn class(&mut self, id: &Bound<'py, PyAny>) -> PyResult<u32> {
        let Instance { pattern, classes, given, .. } = &mut self.instance;
        memory::push(classes, self.state.class("the term", id)?).or_raise()?;
        memory::push(given, id.clone()).or_raise()?;
        pattern.push_variable(classes.len() as u32 - 1).or_raise()
    }

    #[inline]
    fn bare_string(&mut self, text: &Bound<'py, PyAny>) -> PyResult<u32> {
        if let Some(name) = self.keywords.and_then(|_| plain_text(text)?.strip_prefix('?'))
            && self.keyword(name)?.is_some()
        {
            return Err(term::string_for_variable(name));
        }
        self.row(text, &[])
    }
}
