//! A rule's left side and premises as a conjunction of atoms, one for each distinct subpattern.

use std::ops::Range;

use super::schema::{Layout, Schema};
use super::{Index, Pattern, PatternNode, Rule, Source};
use crate::Result;
use crate::error::refuse;

/// The most children that a commutative operator may have in a left side. They have 40,320 orders.
pub const MAX_COMMUTATIVE_ARITY: usize = 8;

/// Says that a relation has a tuple of these variables: the class, and then the children.
pub(super) struct Atom {
    pub schema: Schema,
    pub relation: usize,
    variables: Range<usize>,
}

/// The rule's variables keep their numbers, and the subpatterns' classes get further ones.
pub(super) struct Query {
    pub atoms: Vec<Atom>,
    /// The atom that a search of the whole graph starts from.
    pub top: usize,
    /// What a match reports: the matched class, and then each of the rule's variables.
    pub outputs: Vec<usize>,
    pub num_variables: usize,
    variables: Vec<usize>,
}

impl Query {
    pub fn new(rule: &Rule, index: &mut Index, source: &impl Source) -> Result<Self> {
        let num_variables = rule.num_variables();
        let mut query = Self {
            atoms: Vec::with_capacity(rule.lhs().len()),
            top: 0,
            outputs: Vec::with_capacity(1 + num_variables),
            num_variables,
            variables: Vec::with_capacity(2 * rule.lhs().len()),
        };
        let root = query.add_pattern(rule.lhs(), index, source)?;
        query.top = query.atoms.len().saturating_sub(1);
        query.outputs.extend(std::iter::once(root).chain(0..num_variables));
        for (subject, pattern) in rule.premises() {
            let class = query.add_pattern(pattern, index, source)?;
            query.replace(class, query.outputs[1 + *subject as usize]);
        }
        // A variable that no operator constrains ranges over every class.
        let mut is_constrained = vec![false; query.num_variables];
        query.variables.iter().for_each(|&variable| is_constrained[variable] = true);
        for place in 0..query.outputs.len() {
            let variable = query.outputs[place];
            if !std::mem::replace(&mut is_constrained[variable], true) {
                query.variables.push(variable);
                query.push_atom(Schema::CLASSES, index)?;
            }
        }
        Ok(query)
    }

    pub fn variables(&self, atom: usize) -> &[usize] {
        &self.variables[self.atoms[atom].variables.clone()]
    }

    /// Adds the pattern's atoms, and returns the variable for its class.
    fn add_pattern(
        &mut self,
        pattern: &Pattern,
        index: &mut Index,
        source: &impl Source,
    ) -> Result<usize> {
        let mut classes: Vec<usize> = Vec::with_capacity(pattern.len());
        for node in pattern.nodes() {
            classes.push(match node {
                PatternNode::Variable(variable) => {
                    let variable = variable as usize;
                    self.outputs.get(1 + variable).copied().unwrap_or(variable)
                }
                PatternNode::Row { op, children } => {
                    let arity = children.len();
                    let schema = Schema::of(op, arity, source.is_commutative(op));
                    if schema.layout == Layout::Sorted && arity > MAX_COMMUTATIVE_ARITY {
                        refuse!(
                            "a commutative operator has {arity} children in a left side, \
                             but the limit is {MAX_COMMUTATIVE_ARITY}"
                        );
                    }
                    self.add_atom(schema, children.iter().map(|&c| classes[c as usize]), index)?
                }
            });
        }
        Ok(classes[pattern.len() - 1])
    }

    /// Equal subpatterns match the same class, so they share an atom.
    fn add_atom(
        &mut self,
        schema: Schema,
        children: impl Iterator<Item = usize> + Clone,
        index: &mut Index,
    ) -> Result<usize> {
        let is_same = |&atom: &usize| {
            self.atoms[atom].schema == schema
                && self.variables(atom)[1..].iter().copied().eq(children.clone())
        };
        if let Some(atom) = (0..self.atoms.len()).find(is_same) {
            return Ok(self.variables(atom)[0]);
        }
        let class = self.num_variables;
        self.num_variables += 1;
        self.variables.push(class);
        self.variables.extend(children);
        self.push_atom(schema, index)?;
        Ok(class)
    }

    /// Makes an atom of the variables that were pushed last.
    fn push_atom(&mut self, schema: Schema, index: &mut Index) -> Result<()> {
        let end = self.variables.len();
        let variables = end - schema.width()..end;
        self.atoms.push(Atom { schema, relation: index.relation_for(schema)?, variables });
        Ok(())
    }

    fn replace(&mut self, old: usize, new: usize) {
        let all = self.variables.iter_mut().chain(&mut self.outputs);
        all.filter(|variable| **variable == old).for_each(|variable| *variable = new);
    }
}
