//! A graph's proof log and its explanations. Python's `Explainer` puts names to them.

use egcanon::explain::{Explanation, Inference, Log, Prover, Reason, Term, TermId};
use egcanon::{ClassId, OpId, Pattern};
use numpy::PyArray1;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::instance::Instance;
use super::state::State;
use super::term;
use crate::class_ids::{class_id, spelled_id, spelling_of};
use crate::columns;
use crate::errors::{InputError, OrRaise, StateError};
use crate::explain::to_arrays;
use crate::image::Image;
use crate::signals::{interruptible, interruptible_if_large};
use crate::values::to_python;

const ID_HINT: &str = "; for class ids, write explain(\"?a\", \"?b\", a=first, b=second), \
                       or make each an `egcanon.ClassId`";

/// The operators that commute, the rules' names, and the rest as `Log::to_words` gives it.
pub type StoredLog<'py> = (Vec<u32>, Vec<String>, Bound<'py, PyArray1<u32>>);

impl State {
    fn log(&self) -> PyResult<&Log> {
        let message = "this EGraph keeps no proofs: make it with `explain=True`";
        self.graph.proof_log().ok_or_else(|| StateError::new_err(message))
    }

    /// The number under which the log keeps a union's reason, if there is a log.
    pub fn reason_number(&self, reason: &Bound<'_, PyString>) -> PyResult<Option<u32>> {
        let explainer = self.settings.get().explainer.bind(reason.py());
        let number =
            || explainer.call_method1(intern!(reason.py(), "number"), (reason,))?.extract();
        (!explainer.is_none()).then(number).transpose()
    }

    /// A term's class as Python gets it. If the log knows the id by another term, the id
    /// remembers this one.
    #[inline]
    pub fn class_of_term<'py>(
        &mut self,
        py: Python<'py>,
        term: &Pattern,
        given: &[Bound<'py, PyAny>],
        class: ClassId,
    ) -> PyResult<Bound<'py, PyAny>> {
        if self.graph.proof_log().is_some() {
            let bound = self.terms_of(given)?;
            if let Term::Spelled(index) = self.graph.spell(term, &bound, class).or_raise()? {
                return spelled_id(py, class, index);
            }
        }
        class_id(py, class)
    }

    pub fn class_of_row<'py>(
        &mut self,
        py: Python<'py>,
        OpId(op): OpId,
        children: &[Bound<'py, PyAny>],
        class: ClassId,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut row = Pattern::default();
        let variables = (0..children.len() as u32).map(|child| row.push_variable(child));
        let variables = variables.collect::<egcanon::Result<Vec<u32>>>().or_raise()?;
        row.push_row(op, &variables).or_raise()?;
        self.class_of_term(py, &row, children, class)
    }

    /// The term that `class`, whose value is `id`, stands for.
    #[inline]
    pub fn term_of(&self, class: &Bound<'_, PyAny>, id: u32) -> PyResult<Term> {
        if self.graph.proof_log().is_none() {
            return Ok(Term::Id(id));
        }
        // An id from another graph may remember a term that isn't in this class.
        let is_in_class = |&term: &Term| {
            let class = self.graph.find_term(term);
            class.is_some() && class == self.graph.find(ClassId(id))
        };
        Ok(spelling_of(class)?.map(Term::Spelled).filter(is_in_class).unwrap_or(Term::Id(id)))
    }

    fn terms_of(&self, ids: &[Bound<'_, PyAny>]) -> PyResult<Vec<Term>> {
        ids.iter().map(|id| self.term_of(id, columns::id("a class", id)?)).collect()
    }

    pub fn explain<'py>(
        &mut self,
        terms: [&Bound<'py, PyAny>; 2],
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.log()?;
        let mut look_up = |term| match self.find_term(term, Some(keywords))? {
            (instance, Some(class)) => Ok((instance, class)),
            (_, None) => {
                let hint = if columns::id("a class", term).is_ok() { ID_HINT } else { "" };
                Err(InputError::new_err(format!("{} isn't in the graph{hint}", term::show(term)?)))
            }
        };
        let ((left, a), (right, b)) = (look_up(terms[0])?, look_up(terms[1])?);
        if a != b {
            let (left, right) = (term::show(terms[0])?, term::show(terms[1])?);
            return Err(InputError::new_err(format!("{left} and {right} aren't equal")));
        }
        let bound = [self.terms_of(&left.given)?, self.terms_of(&right.given)?].concat();
        let (Instance { pattern: left, given, .. }, right) = (left, right.pattern);
        let right = right.map_variables(|variable| variable + given.len() as u32);
        let mut prover = std::mem::take(&mut self.prover);
        let log = self.log()?;
        let why = interruptible_if_large(keywords.py(), log.size(), |stop| {
            prover.explain(log, [&left, &right], &bound, stop)
        });
        self.prover = prover;
        self.explanation(why?, terms)
    }

    /// Gives a `ContradictionError` the explanation that leads from one constant to the other.
    pub fn explain_contradiction<'py>(
        &self,
        error: &Bound<'py, PyAny>,
        ops: [OpId; 2],
        [a, b]: [Bound<'py, PyAny>; 2],
    ) -> PyResult<()> {
        let (py, log) = (error.py(), self.log()?);
        let why = interruptible(py, |stop| {
            Prover::default().explain_contradiction(log, ops.map(|op| op.0), stop)
        })?;
        let leaves = [(a,).into_pyobject(py)?.into_any(), (b,).into_pyobject(py)?.into_any()];
        let why = self.explanation(why, leaves.each_ref())?;
        self.settings.get().explainer.call_method1(py, "attach", (error, why)).map(drop)
    }

    fn explanation<'py>(
        &self,
        why: Option<Explanation>,
        terms: [&Bound<'py, PyAny>; 2],
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, log, settings) = (terms[0].py(), self.log()?, self.settings.get());
        let missing =
            || StateError::new_err("the proof log lacks a reason, which is egcanon's bug");
        let why = why.ok_or_else(missing)?;
        let [operators, folds, rules] = [(); 3].map(|()| PyDict::new(py));
        for op in (0..why.num_terms() as u32).filter_map(|term| why.op(TermId(term))) {
            operators.set_item(op, to_python(py, self.graph.operators().value(OpId(op)))?)?;
        }
        for lemma in why.lemmas() {
            match (lemma.inference, why.op(lemma.sides[0])) {
                (Inference::Rewrite(Reason::Rule(rule)), _) => {
                    rules.set_item(rule, log.rules[rule as usize].name())?;
                }
                (Inference::Rewrite(Reason::Fold), Some(op)) => {
                    let fold = settings.folds.iter().rfind(|(folded, _)| folded.0 == op);
                    folds.set_item(op, fold.map(|(_, how)| how))?;
                }
                _ => {}
            }
        }
        let known = (Image(log.start.clone()), (terms[0], terms[1]), operators, folds, rules);
        settings.explainer.bind(py).call_method1("explanation", (to_arrays(py, &why)?, known))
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
