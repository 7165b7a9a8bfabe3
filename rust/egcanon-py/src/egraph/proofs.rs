//! A graph's proof log and its explanations. Python's `Explainer` puts names to them.

use egcanon::explain::{Explanation, Inference, Log, Prover, Reason, Term, TermId};
use egcanon::{Error, Pattern};
use numpy::PyArray1;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyString, PyTuple};

use super::state::State;
use super::term;
use crate::columns;
use crate::errors::{InputError, OrRaise, StateError};
use crate::explain::to_arrays;
use crate::image::Image;
use crate::signals::{interruptible, interruptible_if_large};

const ID_HINT: &str = "; for class ids, write explain(\"?a\", \"?b\", a=first, b=second)";

/// The operators that commute, the rules' names, and the rest as `Log::to_words` gives it.
pub type StoredLog<'py> = (Vec<u32>, Vec<String>, Bound<'py, PyArray1<u32>>);

impl State {
    fn log(&self) -> PyResult<&Log> {
        let message = "this EGraph keeps no proofs: make it with `explain=True`";
        self.graph.proof_log().ok_or_else(|| StateError::new_err(message))
    }

    /// The number under which the log keeps a union's reason, if there is a log.
    pub fn reason_number(&self, reason: &Bound<'_, PyString>) -> PyResult<Option<u32>> {
        let explainer = self.context.explainer.bind(reason.py());
        let number =
            || explainer.call_method1(intern!(reason.py(), "number"), (reason,))?.extract();
        (!explainer.is_none()).then(number).transpose()
    }

    /// A term's class as Python gets it. If the log knows the id by another term, the int
    /// remembers this one.
    #[inline]
    pub fn class_of_term<'py>(
        &mut self,
        py: Python<'py>,
        term: &Pattern,
        bound: impl Iterator<Item = Bound<'py, PyAny>>,
        class: u32,
    ) -> PyResult<Bound<'py, PyAny>> {
        if self.graph.proof_log().is_some() {
            let bound = self.terms_of(bound)?;
            if let Term::Spelled(index) = self.graph.spell(term, &bound, class).or_raise()? {
                let explainer = self.context.explainer.bind(py);
                return explainer.call_method1(intern!(py, "spelled"), (class, index));
            }
        }
        Ok(PyInt::new(py, class).into_any())
    }

    pub fn class_of_row<'py>(
        &mut self,
        op: u32,
        children: &Bound<'py, PyTuple>,
        class: u32,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut row = Pattern::default();
        let variables = (0..children.len() as u32).map(|child| row.push_variable(child));
        let variables = variables.collect::<egcanon::Result<Vec<u32>>>().or_raise()?;
        row.push_row(op, &variables).or_raise()?;
        self.class_of_term(children.py(), &row, children.iter(), class)
    }

    /// The term that `class`, whose value is `id`, stands for.
    #[inline]
    pub fn term_of(&self, class: &Bound<'_, PyAny>, id: u32) -> PyResult<Term> {
        if self.graph.proof_log().is_none() || class.is_exact_instance_of::<PyInt>() {
            return Ok(Term::Id(id));
        }
        let index = class.getattr_opt(intern!(class.py(), "_spelling"))?;
        let term = index.map(|index| index.extract().map(Term::Spelled)).transpose()?;
        // An int from another graph may remember a term that isn't in this class.
        let is_in_class = |&term: &Term| {
            self.graph.find_term(term).is_some_and(|class| Some(class) == self.graph.find(id))
        };
        Ok(term.filter(is_in_class).unwrap_or(Term::Id(id)))
    }

    fn terms_of<'py>(&self, ids: impl Iterator<Item = Bound<'py, PyAny>>) -> PyResult<Vec<Term>> {
        ids.map(|id| self.term_of(&id, columns::id("a class", &id)?)).collect()
    }

    pub fn explain<'py>(
        &mut self,
        terms: [&Bound<'py, PyAny>; 2],
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = terms[0].py();
        self.log()?;
        let shown = |side: usize| {
            let mut text = String::new();
            term::show(terms[side], &mut text).map(|()| text)
        };
        self.asking(py, |state| {
            let mut look_up = |side: usize| {
                let (term, classes) = state.bound_term(terms[side], Some(keywords))?;
                match state
                    .run(py, term.len(), |graph, stop| graph.lookup(&term, &classes, stop))?
                {
                    Some(class) => Ok((term, class)),
                    None => {
                        let is_id = columns::id("a class", terms[side]).is_ok();
                        let hint = if is_id { ID_HINT } else { "" };
                        let term = shown(side)?;
                        Err(InputError::new_err(format!("{term} isn't in the graph{hint}")))
                    }
                }
            };
            let ((left, a), (right, b)) = (look_up(0)?, look_up(1)?);
            if a != b {
                let (left, right) = (shown(0)?, shown(1)?);
                return Err(InputError::new_err(format!("{left} and {right} aren't equal")));
            }
            let bound = state.terms_of(keywords.iter().map(|(_, id)| id))?;
            let mut prover = std::mem::take(&mut state.prover);
            let log = state.log()?;
            let size = log.start.num_rows() + log.ids.len() + log.entries.len();
            let why = interruptible_if_large(py, size, |stop| {
                prover.explain(log, [&left, &right], &bound, stop)
            });
            state.prover = prover;
            state.explanation(why?, terms)
        })
    }

    /// What to raise for an error of the engine. `rules` are the names of those that were running.
    #[cold]
    pub fn exception(&self, py: Python<'_>, error: Error, rules: &[&Py<PyString>]) -> PyErr {
        let (Error::Contradiction { constants, .. }, Some(log)) = (&error, self.graph.proof_log())
        else {
            return self.context.exception(py, error, rules);
        };
        let constants = *constants;
        let exception = self.context.exception(py, error, rules);
        let explain = || {
            let prove =
                |stop: egcanon::Stop| Prover::default().explain_contradiction(log, constants, stop);
            let [a, b] = constants.map(|op| self.context.loaded_operators().name(py, op));
            let leaves = [(a,).into_pyobject(py)?.into_any(), (b,).into_pyobject(py)?.into_any()];
            let why = self.explanation(interruptible(py, prove)?, leaves.each_ref())?;
            self.context.explainer.call_method1(py, "attach", (exception.value(py), why))
        };
        explain().err().unwrap_or(exception)
    }

    fn explanation<'py>(
        &self,
        why: Option<Explanation>,
        terms: [&Bound<'py, PyAny>; 2],
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, log) = (terms[0].py(), self.log()?);
        let missing =
            || StateError::new_err("the proof log lacks a reason, which is egcanon's bug");
        let why = why.ok_or_else(missing)?;
        let [names, constants, folds, rules] = [(); 4].map(|()| PyDict::new(py));
        let operators = self.context.operators(py)?;
        for op in (0..why.num_terms() as u32).filter_map(|term| why.op(TermId(term))) {
            names.set_item(op, operators.name(py, op))?;
            if operators.is_constant(op) {
                constants.set_item(op, operators.constant(py, op))?;
            }
        }
        drop(operators);
        for lemma in why.lemmas() {
            match (lemma.inference, why.op(lemma.sides[0])) {
                (Inference::Rewrite(Reason::Rule(rule)), _) => {
                    rules.set_item(rule, log.rules[rule as usize].name())?;
                }
                (Inference::Rewrite(Reason::Fold), Some(op)) => {
                    folds.set_item(op, self.context.folds.get(&op).map(|fold| &fold.function))?;
                }
                _ => {}
            }
        }
        let known =
            (Image(log.start.clone()), (terms[0], terms[1]), names, constants, folds, rules);
        self.context.explainer.bind(py).call_method1("explanation", (to_arrays(py, &why)?, known))
    }

    pub fn save_log<'py>(&self, py: Python<'py>) -> PyResult<StoredLog<'py>> {
        let log = self.log()?;
        let names = log.rules.iter().map(|rule| rule.name().to_owned()).collect();
        let words = PyArray1::from_vec(py, log.to_words().or_raise()?);
        Ok((log.start.commutative().to_vec(), names, words))
    }

    pub fn restore_log(
        &mut self,
        start: &Image,
        rule_names: &[String],
        words: &[u32],
    ) -> PyResult<()> {
        let log = Log::from_words(&start.0, rule_names, words);
        self.graph.set_proof_log(log.or_raise()?);
        Ok(())
    }
}
