//! A graph's errors as exceptions that name its constants, classes and rules.

use egcanon::{Error, OpId};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::rule::blame;
use super::state::State;
use crate::errors::{ContradictionError, InputError, take_raised, to_python, with_note};
use crate::values;

type RuleName<'a, 'py> = Option<&'a Bound<'py, PyString>>;

impl State {
    /// What to raise for an error of the engine. `rule` names the rule that is to blame, if any.
    #[cold]
    pub fn exception(&self, py: Python<'_>, error: Error, rule: RuleName) -> PyErr {
        if !matches!(error, Error::Callback | Error::Interrupted) {
            drop(take_raised()); // It is that of a call which the rebuild has given up on.
        }
        match (error, rule) {
            (Error::Contradiction { constants, rule: directly }, _) => {
                let rule = rule.filter(|_| directly.is_some());
                self.contradiction(py, constants, rule).unwrap_or_else(|failure| failure)
            }
            (Error::TypeMismatch { classes, by_rule, place }, _) => {
                let rule = rule.filter(|_| by_rule);
                let who = rule.map_or(format!("unions[{place}]"), |name| format!("rule {name:?}"));
                let classes: [u32; 2] = bytemuck::cast(classes);
                let message =
                    self.settings.get().start.call_method1(py, "mismatch", (who, classes));
                message.map_or_else(|failure| failure, InputError::new_err)
            }
            (Error::Callback, Some(name)) => {
                let (raised, note) = (to_python(Error::Callback), format!("rule {name:?}"));
                let is_said = raised.value(py).to_string().starts_with(&note);
                match raised.is_instance_of::<PyException>(py) && !is_said {
                    true => with_note(py, raised, format!("while applying {note}")),
                    false => raised,
                }
            }
            (other, Some(name)) => blame(name, to_python(other)),
            (other, None) => to_python(other),
        }
    }

    fn contradiction(&self, py: Python<'_>, ops: [OpId; 2], rule: RuleName) -> PyResult<PyErr> {
        let [x, y] = ops.map(|op| self.graph.operators().value(op));
        let message = match (rule, x.equals(y).unwrap_or(false)) {
            (Some(name), _) => format!("rule {name:?} would make the constants {x} and {y} equal"),
            (None, false) => format!("the unequal constants {x} and {y} met in one class"),
            (None, true) => format!(
                "the constants {x} and {y} met in one class, but neither may stand in for the other"
            ),
        };
        let constants = [values::to_python(py, x)?, values::to_python(py, y)?];
        let pair = (constants[0].clone().unbind(), constants[1].clone().unbind());
        let error = ContradictionError::new_err((message, pair, rule.cloned().map(Bound::unbind)));
        if self.graph.proof_log().is_some() {
            self.explain_contradiction(error.value(py), ops, constants)?;
        }
        Ok(error)
    }
}
