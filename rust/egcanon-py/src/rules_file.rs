//! A rules file's items, with terms and operators as the text that reads back as them.

use egcanon::{Operation, RulesFile};
use pyo3::prelude::*;

use crate::errors::OrRaise;

/// A name, a left side, a right side, a condition, and the line and column.
type RuleTexts = (String, String, String, Option<String>, (usize, usize));

#[pyclass(frozen, get_all, module = "egcanon._native")]
pub struct RulesItems {
    rules: Vec<RuleTexts>,
    terms: Vec<String>,
    iterations: Option<u64>,
    commutative: Vec<String>,
    folds: Vec<&'static str>,
    costs: Vec<(String, f64)>,
}

#[pymethods]
impl RulesItems {
    #[new]
    fn read(py: Python<'_>, contents: &[u8]) -> PyResult<Self> {
        let file = py.detach(|| RulesFile::read(contents)).or_raise()?;
        let rules = file.rules.into_iter().map(|rule| {
            let when = rule.when.as_ref().map(ToString::to_string);
            (rule.name, rule.lhs.to_string(), rule.rhs.to_string(), when, rule.place)
        });
        Ok(Self {
            rules: rules.collect(),
            terms: file.terms.iter().map(ToString::to_string).collect(),
            iterations: file.iterations,
            commutative: file.commutative.iter().map(ToString::to_string).collect(),
            folds: file.folds.into_iter().map(Operation::name).collect(),
            costs: file.costs.iter().map(|(op, cost)| (op.to_string(), *cost)).collect(),
        })
    }
}
