//! The terms that one application of a rule rewrites.

use super::closure::{Closure, Node};
use super::terms::{Anchored, Terms};
use crate::Result;
use crate::egraph::LoggedRule;
use crate::{Pattern, PatternNode};

/// A rule's sides and premises, with a term for each variable.
pub(super) struct Instance {
    pub sides: [Anchored; 2],
    /// For each premise, its variable's term and its pattern's.
    pub premises: Vec<[Anchored; 2]>,
}

/// One application, as it was replayed.
pub(super) struct Application<'a> {
    rule: &'a LoggedRule,
    /// The left side, the right side and the premises, with a congruent node for each of theirs.
    patterns: Vec<(&'a Pattern, Vec<Node>)>,
    bindings: Vec<Anchored>,
}

impl<'a> Application<'a> {
    /// `witnesses` has a node for each variable, and then one for each row of the patterns.
    pub fn new(rule: &'a LoggedRule, rhs: &'a Pattern, witnesses: &[Node]) -> Self {
        let mut rows = rule.num_variables()..;
        let mut place = |node| match node {
            PatternNode::Variable(variable) => witnesses[variable as usize],
            PatternNode::Row { .. } => witnesses[rows.next().unwrap_or_default()],
        };
        let premises = rule.premises().iter().map(|(_, pattern)| pattern);
        let patterns = [rule.lhs(), rhs].into_iter().chain(premises);
        Self {
            rule,
            patterns: patterns.map(|p| (p, p.nodes().map(&mut place).collect())).collect(),
            bindings: witnesses[..rule.num_variables()].iter().map(|&node| node.into()).collect(),
        }
    }

    /// Binds the variables of one side to the subterms of a term that is congruent to it. Then the
    /// rule applies where the term stands, and its subterms needn't be rewritten there and back.
    pub fn fit(&mut self, side: usize, term: Anchored, terms: &Terms, closure: &Closure) {
        let (pattern, witnesses) = &self.patterns[side];
        let mut is_bound = vec![false; self.bindings.len()];
        let mut is_seen = vec![false; pattern.len()];
        let mut pending = vec![(pattern.len() - 1, term)];
        while let Some((index, term)) = pending.pop() {
            if std::mem::replace(&mut is_seen[index], true) {
                continue;
            }
            match pattern.node(index) {
                PatternNode::Variable(variable) => {
                    if !std::mem::replace(&mut is_bound[variable as usize], true) {
                        self.bindings[variable as usize] = term;
                    }
                }
                PatternNode::Row { op, children } => {
                    let wanted: Vec<Anchored> =
                        children.iter().map(|&child| witnesses[child as usize].into()).collect();
                    let fitting = |term: Anchored| {
                        let own = (terms.op(term) == op).then(|| terms.children(term))?;
                        if closure.is_commutative(witnesses[index]) {
                            return terms.aligned(own, &wanted);
                        }
                        let class = |&term: &Anchored| closure.leader(terms.anchor(term));
                        own.iter().map(class).eq(wanted.iter().map(class)).then(|| own.to_vec())
                    };
                    let found = fitting(term).or_else(|| fitting(witnesses[index].into()));
                    let pairs = children.iter().zip(found.unwrap_or(wanted));
                    pending.extend(pairs.rev().map(|(&child, term)| (child as usize, term)));
                }
            }
        }
    }

    pub fn instance(&self, terms: &mut Terms) -> Result<Instance> {
        let mut roots = Vec::new();
        for (pattern, witnesses) in &self.patterns {
            let mut built: Vec<Anchored> = Vec::new();
            for (node, &witness) in pattern.nodes().zip(witnesses) {
                built.push(match node {
                    PatternNode::Variable(variable) => self.bindings[variable as usize],
                    PatternNode::Row { children, .. } => {
                        let children: Vec<_> =
                            children.iter().map(|&c| built[c as usize]).collect();
                        terms.anchored(witness, &children)?
                    }
                });
            }
            roots.extend(built.last());
        }
        let subjects = self.rule.premises().iter().map(|&(v, _)| self.bindings[v as usize]);
        let premises = subjects.zip(&roots[2..]).map(|(subject, &root)| [subject, root]).collect();
        Ok(Instance { sides: [roots[0], roots[1]], premises })
    }
}
