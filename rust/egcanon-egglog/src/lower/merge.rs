//! Lowers a function's `:merge` or `:no-merge`.

use std::sync::Arc;

use egcanon::{Expression, Instruction, Merge, Value};

use super::calls::Call;
use crate::check::{Op, TermId, Terms};
use crate::error::Result;
use crate::primitives::Context;
use crate::scope::Scope;

fn calling(call: Call) -> Merge {
    let mut expression = Expression::default();
    expression.push(Instruction::Call(Arc::new(call), Vec::new()));
    Merge { expression, is_idempotent: true }
}

pub(crate) fn no_merge(function: &str) -> Merge {
    calling(Call::Fail(format!(
        "illegal merge: `{function}` is declared `:no-merge`, but got two values for the same \
         arguments"
    )))
}

/// A relation's two outputs differ only when one says that the row is subsumed, which lasts.
pub(crate) fn relation_merge(scope: &Scope) -> Merge {
    let mut expression = Expression::default();
    expression.push(Instruction::Literal(Value::Class(scope.subsumed)));
    Merge { expression, is_idempotent: true }
}

/// `terms` begin with `old` and `new`, and `root` is the merge expression. `keeps_equals` says that
/// its outermost primitive gives `x` for `x` and `x`.
pub(crate) fn merge(
    scope: &mut Scope,
    terms: &Terms,
    root: TermId,
    keeps_equals: bool,
) -> Result<Merge> {
    let mut expression = Expression::default();
    let mut registers = Vec::with_capacity(root + 1);
    // The value is the last instruction's, so a bare `old` must be the last to be read.
    for (id, term) in terms.list[..=root].iter().enumerate() {
        let arguments = terms.arguments(id).iter().map(|&argument| registers[argument]).collect();
        let instruction = match &term.op {
            Op::Variable => term.sort().read(id as u32),
            Op::Literal(value) => Instruction::Literal(value.clone()),
            Op::Global(class) => Instruction::Call(Arc::new(Call::Global(*class)), arguments),
            Op::Call(function) => {
                Instruction::Call(Arc::new(Call::of(scope.function(*function))), arguments)
            }
            Op::Primitive(overloads, chosen) => {
                let Scope { sorts, graph, .. } = scope;
                Instruction::Call(
                    overloads[*chosen].primitive(sorts, graph, Context::WRITE)?,
                    arguments,
                )
            }
            _ => unreachable!("a merge is an expression"),
        };
        registers.push(expression.push(instruction));
    }
    // egglog skips a call of a constructor or a function when `old` is `new`, but not a primitive.
    let is_idempotent = match terms.list[root].op {
        Op::Variable | Op::Call(_) => true,
        _ => keeps_equals && terms.list.len() == 3 && terms.arguments(root).len() == 2,
    };
    Ok(Merge { expression, is_idempotent })
}
