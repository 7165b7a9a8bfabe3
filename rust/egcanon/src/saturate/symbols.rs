//! Terms and rules from text, for callers whose operators are just names.

use hashbrown::HashMap;

use super::Rule;
use crate::syntax::{self, Atom};
use crate::{Pattern, Result};

/// Numbers operators by their text, in the order in which they are first seen.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    ids: HashMap<String, u32>,
    names: Vec<String>,
}

impl Symbols {
    /// The id of the operator with this name.
    pub fn id(&mut self, name: &str) -> u32 {
        *self.ids.entry_ref(name).or_insert_with(|| {
            self.names.push(name.into());
            self.names.len() as u32 - 1
        })
    }

    /// The name of an operator, if it has been seen.
    pub fn name(&self, op: u32) -> Option<&str> {
        self.names.get(op as usize).map(String::as_str)
    }

    /// A term or pattern. Its variables are numbered in the order in which they first appear.
    pub fn term(&mut self, text: &str) -> Result<Pattern> {
        self.pattern(text, &mut HashMap::new())
    }

    /// A rule with neither premises nor callbacks, named after its text.
    pub fn rule(&mut self, lhs: &str, rhs: &str) -> Result<Rule> {
        let mut variables = HashMap::new();
        let left = self.pattern(lhs, &mut variables)?;
        let right = self.pattern(rhs, &mut variables)?;
        Ok(Rule::new(left, Some(right), Vec::new(), false)?.named(&format!("{lhs} => {rhs}")))
    }

    fn pattern<'a>(
        &mut self,
        text: &'a str,
        variables: &mut HashMap<&'a str, u32>,
    ) -> Result<Pattern> {
        let (mut pattern, mut stack) = (Pattern::default(), Vec::new());
        for token in syntax::parse(text)? {
            let (first_child, unused) = (stack.len() - token.arity as usize, variables.len());
            let node = match token.atom {
                Atom::Var(name) => {
                    pattern.push_variable(*variables.entry(name).or_insert(unused as u32))?
                }
                Atom::Symbol(name) => pattern.push_row(self.id(&name), &stack[first_child..])?,
                _ => pattern.push_row(self.id(token.text), &stack[first_child..])?,
            };
            stack.truncate(first_child);
            stack.push(node);
        }
        Ok(pattern)
    }
}
