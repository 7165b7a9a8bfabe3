//! An explanation in terms of values and names, for a Rust caller.

use std::fmt;

use super::{Explanation, Prover, Reason, Step, TermId};
use crate::egraph::spelling::Term as LoggedTerm;
use crate::error::refuse;
use crate::{ClassId, EGraph, Error, OpId, PatternNode, Result, Stop, Term, Value, memory};

/// A proof can have exponentially many steps, so only the first are printed.
const STEPS_PRINTED: usize = 1000;

/// Why two terms of a graph are equal. It prints a line for each of its first 1,000 steps.
#[derive(Clone, Debug)]
pub struct Proof {
    explanation: Explanation,
    /// The explanation's terms, each at the index of its id.
    terms: Term,
    rule_names: Vec<String>,
}

/// The whole term after one rewrite of a [`Proof`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ProofStep<'a> {
    /// The term.
    pub term: Term,
    /// The name of the rule, or else `union`, `fold`, `commute` or `image`.
    pub reason: &'a str,
    /// Whether the rule, union or fold is read from left to right.
    pub forward: bool,
}

impl EGraph {
    /// Proves two terms equal. It needs [`keep_proofs`](Self::keep_proofs), and it is an error if
    /// the graph doesn't hold them in one class.
    ///
    /// Each call replays the graph's log as far as it must. A [`Prover`] keeps that work between
    /// questions.
    pub fn explain(&mut self, left: &Term, right: &Term, stop: Stop) -> Result<Proof> {
        let mut class_of = |term: &Term| match self.lookup(term, &[], stop)? {
            Some(class) => Ok(class),
            None => refuse!("{term} isn't in the graph"),
        };
        if class_of(left)? != class_of(right)? {
            refuse!("{left} and {right} aren't equal");
        }
        let Some(log) = self.proof_log() else {
            refuse!("this graph keeps no proofs: call `keep_proofs` before anything is added");
        };
        let id_of = |value: &Value| Ok(self.operators().find(value)?.unwrap_or_default().0);
        let (left, classes) = crate::egraph::over_ids(left, &[], id_of)?;
        let (right, classes) = crate::egraph::over_ids(right, &classes, id_of)?;
        let bound = Vec::from_iter(classes.iter().map(|class| LoggedTerm::Id(class.0)));
        let explanation = Prover::default().explain(log, [&left, &right], &bound, stop)?;
        let explanation = explanation
            .ok_or_else(|| Error::Failed("the proof log lacks a reason for this".into()))?;

        let mut terms = Term::default();
        for id in (0..explanation.num_terms() as u32).map(TermId) {
            let members = explanation.members();
            let operator = match explanation.op(id) {
                Some(op) => self.operators().value(OpId(op)).clone(),
                None => ClassId(members[members.partition_point(|m| m.term < id)].class).into(),
            };
            let children = explanation.children(id).iter().map(|child| child.0);
            terms.push(operator, &memory::collected(children)?)?;
        }
        let rule_names = log.rules.iter().map(|rule| rule.name().into()).collect();
        Ok(Proof { explanation, terms, rule_names })
    }
}

impl Proof {
    /// The proof as a DAG of lemmas over the graph's operator ids.
    pub fn explanation(&self) -> &Explanation {
        &self.explanation
    }

    /// The rewrites that lead from the left term to the right one.
    pub fn steps(&self) -> impl Iterator<Item = Result<ProofStep<'_>>> {
        let (mut terms, mut whole) = (self.terms.clone(), self.explanation.sides()[0].0);
        self.explanation.steps().map(move |Step { path, after, reason, forward, .. }| {
            whole = replace(&mut terms, whole, &path, after.0)?;
            let reason = match reason {
                Reason::Rule(rule) => &self.rule_names[rule as usize],
                Reason::Union(_) | Reason::Given(_) => "union",
                Reason::Fold => "fold",
                Reason::Commute => "commute",
                Reason::Image(_) => "image",
            };
            Ok(ProofStep { term: terms.subterm(whole)?, reason, forward })
        })
    }
}

/// Appends a copy of the term at `root` with the node `new` at `path`, and returns its root.
fn replace(terms: &mut Term, root: u32, path: &[u32], new: u32) -> Result<u32> {
    let (mut above, mut node) = (Vec::new(), root);
    for &position in path {
        if let PatternNode::Row { op, children } = terms.pattern.node(node as usize) {
            above.push((op, children.to_vec(), position as usize));
            node = children[position as usize];
        }
    }
    above.into_iter().rev().try_fold(new, |child, (op, mut children, position)| {
        children[position] = child;
        terms.pattern.push_row(op, &children)
    })
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("  ")?;
        self.terms.write_node(f, self.explanation.sides()[0].0, &self.terms.operators, |_| None)?;
        for step in self.steps().take(STEPS_PRINTED) {
            let ProofStep { term, reason, forward } = step.map_err(|_| fmt::Error)?;
            write!(f, "\n= {term}  by {reason}{}", if forward { "" } else { ", reversed" })?;
        }
        match self.explanation.num_steps() - STEPS_PRINTED as f64 {
            more if more > 0.0 => write!(f, "\n... and {more} more steps"),
            _ => Ok(()),
        }
    }
}
