//! Fits a rule, which belongs to no graph, to one.

use std::sync::OnceLock;

use super::Rule;
use super::actions::{Operand, Target};
use crate::egraph::Write;
use crate::error::refuse;
use crate::matching::{Head, MAX_COMMUTATIVE_ARITY};
use crate::{EGraph, Error, Instruction, OpId, Result, Value};

/// A rule with one graph's operator ids.
pub(super) struct Bound {
    pub rule: Rule,
    pub ops: Vec<OpId>,
    /// Its place in the proof log, once it is there, if that is the same for every match.
    pub logged: OnceLock<u32>,
    /// Whether its expressions call what may run only on the calling thread.
    pub calls_out: bool,
    /// Whether they read constants or analysis values, which may be objects with such methods.
    pub reads_facts: bool,
    /// Whether all of its matches are found, and sorted, before any is applied. Conditions that
    /// look at classes mustn't see the iteration's unions. And a table's merge may tell the order
    /// of its outputs, which is then oldest first, much as in egglog, whatever the plan.
    pub is_collected: bool,
    pub must_precede_unions: bool,
    /// Whether it only adds rows and joins classes, and no union changes what its searches find.
    pub is_plain: bool,
}

impl Bound {
    /// It also has the graph keep the facts that the rule reads.
    pub fn new(rule: &Rule, graph: &mut EGraph) -> Result<Self> {
        let parts = &*rule.0;
        let ops = parts.operators.iter().map(|value| graph.operators_mut().intern(value));
        let mut bound = Bound {
            rule: rule.clone(),
            ops: ops.collect::<Result<_>>()?,
            logged: OnceLock::new(),
            calls_out: false,
            reads_facts: false,
            is_collected: rule.condition_instructions().any(|i| matches!(i, Instruction::Class(_)))
                || parts
                    .actions
                    .effects
                    .iter()
                    .any(|effect| matches!(effect.0, Target::Table(_, Write::Set))),
            must_precede_unions: parts.actions.must_precede_unions(),
            is_plain: false,
        };
        bound.is_plain = parts.source.is_some()
            && parts.actions.effects.len() + parts.query.fixed.len() == 0
            && !(bound.is_collected || bound.must_precede_unions || rule.has_callback());
        check_names(rule, graph)?;
        for instruction in rule.instructions() {
            match instruction {
                Instruction::Constant(_) | Instruction::HasConstant(_) => graph.watch_constants(),
                Instruction::Data(_) if !graph.has_analysis() => {
                    refuse!("it reads `data`, but the graph has no analysis")
                }
                Instruction::Data(_) => graph.watch_data(),
                Instruction::Function(name, _) => {
                    bound.calls_out |= graph.function(name).map(|_| true)?
                }
                Instruction::Call(primitive, _) => {
                    bound.calls_out |= primitive.needs_calling_thread()
                }
                Instruction::Literal(value) => bound.calls_out |= matches!(value, Value::Object(_)),
                _ => {}
            }
            bound.reads_facts |=
                matches!(instruction, Instruction::Constant(_) | Instruction::Data(_));
        }
        if rule.has_callback() {
            graph.watch_data();
        }
        if rule.has_callback() || !parts.query.conditions.is_empty() && parts.source.is_some() {
            graph.watch_constants();
        }
        Ok(bound)
    }
}

/// Puts a rule's name before the message of an input error.
pub(super) fn naming(rule: &Rule, error: Error) -> Error {
    match error {
        Error::Input(cause) if !rule.name().is_empty() => {
            Error::Input(format!("rule '{}': {cause}", rule.name()))
        }
        other => other,
    }
}

/// Refuses a rule that names a class or a table which the graph lacks, or that it can't match.
pub(super) fn check_names(rule: &Rule, graph: &EGraph) -> Result<()> {
    let parts = &*rule.0;
    if parts.source.is_none() && graph.proof_log().is_some() {
        refuse!("a graph that keeps proofs takes only rewrites");
    }
    for atom in &parts.query.atoms {
        if let (Head::Operator(op), arity) = (atom.head, atom.variables.len() - 1)
            && arity > MAX_COMMUTATIVE_ARITY
            && let Some(op) = graph.operators().find(&parts.operators[op as usize])?
            && graph.is_commutative(op.0)
        {
            refuse!(
                "a commutative operator has {arity} children in a left side, \
                 but the limit is {MAX_COMMUTATIVE_ARITY}"
            );
        }
    }
    let in_actions = parts.actions.operands.iter().filter_map(|operand| match *operand {
        Operand::Class(class) => Some(class),
        _ => None,
    });
    let mut classes = parts.query.fixed.iter().map(|fixed| fixed.1).chain(in_actions);
    classes.try_for_each(|class| graph.known(class).map(drop))?;
    parts.actions.effects.iter().try_for_each(|(target, nodes)| match *target {
        Target::Table(table, kind) => {
            graph.relation_of(table, nodes.len() - usize::from(kind != Write::Remove)).map(drop)
        }
        _ => Ok(()),
    })
}
