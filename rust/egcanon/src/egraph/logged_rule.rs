//! A rule as a proof log keeps it: patterns over one graph's operator ids.

use crate::error::refuse;
use crate::{Pattern, Result};

/// Says that an instance of the left side equals that of the right, where the premises hold.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LoggedRule {
    name: String,
    lhs: Pattern,
    rhs: Option<Pattern>,
    premises: Vec<(u32, Pattern)>,
    num_variables: usize,
    is_guarded: bool,
}

impl LoggedRule {
    /// Variables must be numbered from 0 without gaps.
    pub(crate) fn new(
        name: &str,
        lhs: Pattern,
        rhs: Option<Pattern>,
        premises: Vec<(u32, Pattern)>,
        is_guarded: bool,
    ) -> Result<Self> {
        let matched = || std::iter::once(&lhs).chain(premises.iter().map(|(_, pattern)| pattern));
        let subjects = premises.iter().map(|&(variable, _)| variable);
        let mut variables: Vec<u32> =
            matched().flat_map(Pattern::variables).chain(subjects).collect();
        variables.sort_unstable();
        variables.dedup();
        if let Some((missing, _)) = (0..).zip(&variables).find(|(number, found)| number != *found) {
            refuse!("variable {missing} is skipped, but variables are numbered without gaps");
        }
        let num_variables = variables.len();
        matched().try_for_each(|pattern| pattern.check("the left side", num_variables))?;
        rhs.iter().try_for_each(|pattern| pattern.check("the right side", num_variables))?;
        Ok(Self { name: name.into(), lhs, rhs, premises, num_variables, is_guarded })
    }

    /// The name, which explanations give as the reason for its steps.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The left side.
    pub fn lhs(&self) -> &Pattern {
        &self.lhs
    }

    /// The right side, unless a callback makes it.
    pub fn rhs(&self) -> Option<&Pattern> {
        self.rhs.as_ref()
    }

    /// Each premise's variable, and the pattern that its class must hold.
    pub fn premises(&self) -> &[(u32, Pattern)] {
        &self.premises
    }

    /// How many variables a match binds.
    pub fn num_variables(&self) -> usize {
        self.num_variables
    }

    /// Whether a callback may turn a match down.
    pub fn is_guarded(&self) -> bool {
        self.is_guarded
    }
}
