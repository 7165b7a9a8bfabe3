//! A compiled rule: a query, and the actions to take on each match. It belongs to no graph.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock, OnceLock};

use hashbrown::DefaultHashBuilder;

use super::actions::{Actions, Operand};
use super::source::Source;
use crate::matching::{Guesses, Query};
use crate::{Instruction, Value};

/// A rule, from a [`Rewrite`](super::Rewrite) or a [`RuleBuilder`](super::RuleBuilder). Clones
/// share it, and so do all the graphs that it runs in.
#[derive(Clone, Debug)]
pub struct Rule(pub(super) Arc<Parts>);

#[derive(Debug, Default)]
pub(super) struct Parts {
    pub name: String,
    /// What the query and the actions mean by their operator numbers.
    pub operators: Vec<Value>,
    pub query: Query,
    pub guesses: Guesses,
    pub actions: Actions,
    /// For a rewrite, what its callbacks and its proofs need.
    pub source: Option<Source>,
    /// Whether each iteration applies every match, and not only the new ones.
    pub is_naive: bool,
    pub has_subsumed: bool,
    pub hash: OnceLock<u64>,
}

impl Rule {
    /// What reports and explanations call it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// A rewrite's variables, in the order of a [`Match`](super::Match)'s bindings.
    pub fn variables(&self) -> &[Arc<str>] {
        self.0.source.as_ref().map_or(&[], |source| &source.variables)
    }

    pub(super) fn is_guarded(&self) -> bool {
        self.0.source.as_ref().is_some_and(|source| source.is_guarded)
    }

    /// Whether a callback makes its right sides.
    pub(super) fn is_built(&self) -> bool {
        self.0.source.as_ref().is_some_and(|source| source.rhs.is_none())
    }

    pub(super) fn has_callback(&self) -> bool {
        self.is_guarded() || self.is_built()
    }

    /// Those of its query.
    pub(super) fn condition_instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.0.query.conditions.iter().flat_map(|condition| condition.expression.instructions())
    }

    /// Those of its query and its actions.
    pub(super) fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        let in_actions = self.0.actions.operands.iter().flat_map(|operand| match operand {
            Operand::Computed { expression, .. } => expression.instructions(),
            _ => &[],
        });
        self.condition_instructions().chain(in_actions)
    }

    /// All that tells two rules apart.
    fn content(&self) -> impl Eq + Hash {
        let Parts { name, operators, query, actions, source, is_naive, has_subsumed, .. } =
            &*self.0;
        let query =
            (&query.atoms, &query.variables, &query.conditions, &query.fixed, &query.outputs);
        (name, operators, query, actions, source, is_naive, has_subsumed)
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.content() == other.content()
    }
}

impl Eq for Rule {}

impl Hash for Rule {
    /// A graph looks its rules up at every call, to see how far each has got.
    fn hash<H: Hasher>(&self, state: &mut H) {
        static SEED: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);
        let Parts { name, operators, query, hash, .. } = &*self.0;
        state.write_u64(
            *hash.get_or_init(|| SEED.hash_one((name, operators, &query.variables, &query.fixed))),
        );
    }
}

/// Rules that run together again and again. A graph knows the set, and needn't look each rule up.
#[derive(Clone, Debug, Default)]
pub struct RuleSet(pub(super) Arc<Vec<Rule>>);

impl RuleSet {
    /// A set of these rules. Each keeps the progress that it has made in any other.
    pub fn new(rules: Vec<Rule>) -> Self {
        Self(Arc::new(rules))
    }

    /// The rules, in order.
    pub fn rules(&self) -> &[Rule] {
        &self.0
    }
}
