//! Rewrite rules, as data.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};

use hashbrown::DefaultHashBuilder;

use super::Pattern;
use crate::Result;
use crate::error::refuse;

/// The most operator nodes in a rule's left side and premises together.
pub const MAX_PATTERN_ROWS: usize = 1000;

/// Says that whatever matches the left side equals the right. Clones share the patterns.
#[derive(Clone, Debug)]
pub struct Rule {
    parts: Arc<Parts>,
    name: Option<Arc<str>>,
}

#[derive(Debug, PartialEq, Eq)]
struct Parts {
    /// Of the patterns. A graph looks its rules up at every call, to see what they have seen.
    hash: u64,
    lhs: Pattern,
    rhs: Option<Pattern>,
    premises: Vec<(u32, Pattern)>,
    num_variables: usize,
    is_guarded: bool,
}

impl Rule {
    /// A rule over variables that are numbered from 0 without gaps.
    ///
    /// Each premise says that a variable's class holds a pattern. Without `rhs`, the run's
    /// `Callbacks::build` makes one for each match. If `guarded`, `Callbacks::accepts` is asked.
    pub fn new(
        lhs: Pattern,
        rhs: Option<Pattern>,
        premises: Vec<(u32, Pattern)>,
        guarded: bool,
    ) -> Result<Self> {
        let matched = || std::iter::once(&lhs).chain(premises.iter().map(|(_, pattern)| pattern));
        let rows: usize = matched().map(|pattern| pattern.num_rows().max(1)).sum();
        if rows > MAX_PATTERN_ROWS {
            refuse!("the left side has {rows} operators, but the limit is {MAX_PATTERN_ROWS}");
        }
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

        static SEED: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);
        let hash = SEED.hash_one((&lhs, &rhs, &premises));
        let parts = Parts { hash, lhs, rhs, premises, num_variables, is_guarded: guarded };
        Ok(Self { parts: Arc::new(parts), name: None })
    }

    /// The same rule under a name, which explanations give as the reason for its steps.
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// The name, which is empty unless one was given.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// The left side.
    pub fn lhs(&self) -> &Pattern {
        &self.parts.lhs
    }

    /// The right side, unless a callback makes it.
    pub fn rhs(&self) -> Option<&Pattern> {
        self.parts.rhs.as_ref()
    }

    /// Each premise's variable, and the pattern that its class must hold.
    pub fn premises(&self) -> &[(u32, Pattern)] {
        &self.parts.premises
    }

    /// How many variables a match binds.
    pub fn num_variables(&self) -> usize {
        self.parts.num_variables
    }

    /// Whether a callback may turn a match down.
    pub fn is_guarded(&self) -> bool {
        self.parts.is_guarded
    }

    pub(crate) fn has_callback(&self) -> bool {
        self.is_guarded() || self.rhs().is_none()
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.parts == other.parts && self.name == other.name
    }
}

impl Eq for Rule {}

impl Hash for Rule {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.parts.hash);
    }
}
