//! Works out the terms that have no variables, before a query is lowered.

use egcanon::Access;

use crate::check::{Op, TermId, Terms};
use crate::error::Result;
use crate::primitives::Context;
use crate::scope::{Scope, Storage};

/// Replaces each call of a primitive on literals by its value, as in `(bigint 2)`. A call that
/// fails or has no value stays, to do so when the rule matches.
pub(super) fn fold_literals(scope: &mut Scope, terms: &mut Terms, end: usize) -> Result<()> {
    (0..end).try_for_each(|id| fold(scope, terms, id))
}

fn fold(scope: &mut Scope, terms: &mut Terms, id: TermId) -> Result<()> {
    let literal = |&argument: &TermId| match &terms.list[argument].op {
        Op::Literal(value) => Some(value.clone()),
        _ => None,
    };
    if let Some(overload) = terms.list[id].overload().filter(|overload| overload.output.is_base())
        && let Some(values) = terms.arguments(id).iter().map(literal).collect::<Option<Vec<_>>>()
        && let primitive = overload.primitive(&scope.sorts, &mut scope.graph, Context::PURE)?
        && !primitive.needs_calling_thread()
        && let Ok(Some(value)) = primitive.call(&mut Access::Read(&scope.graph), &values)
    {
        terms.list[id].op = Op::Literal(value);
    }
    Ok(())
}

/// For a query that runs at once on a rebuilt graph: replaces each call of a constructor or a
/// function that has no variables by its class or value. Such a term then needs no join, whatever
/// its size. Returns the first one that the graph lacks, with which the query can't match.
pub(crate) fn look_up_ground_terms(scope: &mut Scope, terms: &mut Terms) -> Result<Option<TermId>> {
    let mut keys = Vec::new();
    for id in 0..terms.list.len() {
        fold(scope, terms, id)?;
        let Op::Call(function) = terms.list[id].op else { continue };
        keys.clear();
        for &argument in terms.arguments(id) {
            match &terms.list[argument].op {
                Op::Global(class) => keys.push(Some(*class)),
                Op::Literal(value) => keys.push(scope.graph.find_leaf(value)?),
                _ => {}
            }
        }
        if keys.len() < terms.arguments(id).len() {
            continue;
        }
        let (function, keys) =
            (scope.function(function), keys.iter().copied().collect::<Option<Vec<_>>>());
        let found = keys.and_then(|keys| match function.storage {
            Storage::Constructor(op) => scope.graph.find_row(op, &keys),
            Storage::Relation(table, _) | Storage::Function(table) => scope.graph.get(table, &keys),
        });
        let Some(class) = found else { return Ok(Some(id)) };
        if !matches!(function.storage, Storage::Relation(..)) {
            terms.list[id].op = Op::constant(scope.value_of(function.output, class));
        }
    }
    Ok(None)
}
