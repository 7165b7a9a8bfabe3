//! The terms that a rewrite was compiled from, for its callbacks and its proofs.

use std::sync::Arc;

use super::actions::{Actions, Operand};
use super::conditions::Compiled;
use crate::error::refuse;
use crate::{Pattern, PatternNode, Result, Term, Value};

/// What a compiled rewrite keeps of its terms. A match's words are its class, its variables', and
/// then those of the classes that its patterns name, which count as further variables here.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Source {
    pub variables: Vec<Arc<str>>,
    pub num_classes_named: usize,
    /// Over the rule's operator numbers.
    pub lhs: Pattern,
    pub premises: Vec<(u32, Pattern)>,
    pub rhs: Option<Term>,
    pub lets: Vec<(Arc<str>, Compiled)>,
    /// That `when` is true and that each `let` has a value.
    pub condition: Compiled,
    pub is_guarded: bool,
}

impl Source {
    pub fn number(&self, name: &str) -> Option<usize> {
        self.variables.iter().position(|known| **known == *name)
    }

    pub fn binding(&self, name: &str) -> Option<&Compiled> {
        self.lets.iter().find(|(known, _)| **known == *name).map(|(_, compiled)| compiled)
    }

    /// Whether `condition` waits for the callback's guard, which may keep a `let` from failing.
    pub fn checks_after_guard(&self) -> bool {
        self.is_guarded && !self.lets.is_empty()
    }

    /// Refuses a string that was surely meant as a variable. As one symbol, it would make all that
    /// the variable matches equal.
    pub fn check_strings(&self, term: &Term) -> Result<()> {
        let mut names =
            term.operators.iter().filter_map(|value| value.as_text()?.strip_prefix('?'));
        match names.find(|name| self.number(name).is_some() || self.binding(name).is_some()) {
            Some(name) => refuse!(
                "the string \"?{name}\" spells one of the rule's variables: write Var(\"{name}\"), \
                 or in text ?{name} without quotes. If you meant the string, rename the variable"
            ),
            None => Ok(()),
        }
    }

    /// Refuses an expression with a variable's name that lacks its `?`. As a string, it would make
    /// `(!= a 0)` always true.
    pub fn check_question_marks(&self, expression: &Term) -> Result<()> {
        for node in expression.pattern.nodes() {
            if let PatternNode::Row { op, children: [] } = node
                && let Some(name) = expression.operators[op as usize].as_text()
                && (self.number(name).is_some() || self.binding(name).is_some())
            {
                refuse!(
                    "an expression has the string {name}, where the variable is ?{name}. \
                     If you meant the string, rename the variable"
                );
            }
        }
        Ok(())
    }

    /// The actions that join a match's class to `rhs`. `number` numbers its operators.
    pub fn actions(
        &self,
        rhs: &Term,
        mut number: impl FnMut(&Value) -> Result<u32>,
    ) -> Result<Actions> {
        rhs.pattern.check("the right side", rhs.variables.len())?;
        self.check_strings(rhs)?;
        let mut actions = Actions::with_capacity(1 + rhs.pattern.len());
        let root = actions.push_operand(Operand::Column(0))?;
        let mut variables = Vec::with_capacity(rhs.variables.len());
        for name in &rhs.variables {
            let operand = match (self.number(name), self.binding(name)) {
                (Some(variable), _) => Operand::Column(1 + variable),
                (_, Some(Compiled { expression, arguments })) => {
                    let arguments =
                        arguments.iter().map(|&v| actions.push_operand(Operand::Column(1 + v)));
                    Operand::Computed {
                        arguments: arguments.collect::<Result<_>>()?,
                        expression: Arc::new(expression.clone()),
                    }
                }
                _ => refuse!("the right side has ?{name}, which nothing on the left binds"),
            };
            variables.push(actions.push_operand(operand)?);
        }
        let (mut nodes, mut own) = (Vec::<u32>::with_capacity(rhs.pattern.len()), Vec::new());
        for node in rhs.pattern.nodes() {
            nodes.push(match node {
                PatternNode::Variable(variable) => variables[variable as usize],
                PatternNode::Row { op, children } => match rhs.operators[op as usize] {
                    Value::Class(class) if children.is_empty() => {
                        actions.push_operand(Operand::Class(class))?
                    }
                    ref value => {
                        own.clear();
                        own.extend(children.iter().map(|&child| nodes[child as usize]));
                        actions.push_row(number(value)?, &own)?
                    }
                },
            });
        }
        actions.push_union([root, nodes[nodes.len() - 1]]);
        Ok(actions)
    }
}
