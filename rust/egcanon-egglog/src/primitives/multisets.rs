//! The primitives of MultiSet. A row holds each item as often as it counts.

use egcanon::Value;
use egcanon::{ClassId, Result};

use super::Context;
use super::call::{Call, check_length, classes, count, holds, natural};
use super::closures::Callee;
use super::containers::{collect, concatenate, get, has, insert, length, map, partition};
use super::signature::Arity::Repeated;
use super::signature::Slot::{self, Function, Item, Other, OtherItem, This};
use super::signature::{Definition, Family, I64, UNIT, define};
use crate::sorts::Kind;

const ALL_SORTS: Family = |sorts, sort| matches!(sorts.kind(sort), Kind::MultiSet(_));
const OF_TERMS: Family = |sorts, sort| matches!(*sorts.kind(sort), Kind::MultiSet(item) if *sorts.kind(item) == Kind::Eq);
const NESTED: Family =
    |sorts, sort| matches!(*sorts.kind(sort), Kind::MultiSet(item) if ALL_SORTS(sorts, item));

const PREDICATE: Slot = Function(&[Item], &UNIT);
const INDEX: Slot = Function(&[This, Item], &I64);

const fn multiset(
    name: &'static str,
    inputs: &'static [Slot],
    output: Slot,
    run: super::call::Run,
) -> Definition {
    define(name, ALL_SORTS, inputs, output, run)
}

pub(super) const ALL: &[Definition] = &[
    multiset("multiset-of", &[Item], This, collect).taking(Repeated).row(),
    multiset("multiset-insert", &[This, Item], This, insert),
    multiset("multiset-sum", &[This, This], This, concatenate),
    multiset("multiset-length", &[This], I64, length),
    multiset("multiset-single", &[Item, I64], This, |call, x| {
        let Some(times) = natural(&x[1]) else { return Ok(None) };
        let items = vec![call.store(&x[0])?; check_length(times)?];
        call.make(items)
    }),
    multiset("multiset-contains", &[This, Item], UNIT, |call, x| holds(has(call, &x[0], &x[1])?)),
    multiset("multiset-contains-swapped", &[Item, This], UNIT, |call, x| {
        holds(has(call, &x[1], &x[0])?)
    }),
    multiset("multiset-not-contains", &[This, Item], UNIT, |call, x| {
        holds(!has(call, &x[0], &x[1])?)
    }),
    multiset("multiset-not-contains-swapped", &[Item, This], UNIT, |call, x| {
        holds(!has(call, &x[1], &x[0])?)
    }),
    multiset("multiset-count", &[This, Item], I64, |call, x| {
        let wanted = call.store(&x[1])?;
        count(call.items(&x[0]).iter().filter(|&item| *item == wanted).count())
    }),
    multiset("multiset-pick", &[This], Item, |call, x| {
        get(call, &call.ordered_items(&x[0]), Some(0))
    }),
    multiset("multiset-pick-max", &[This], Item, |call, x| {
        let items = call.ordered_items(&x[0]);
        get(call, items.chunk_by(Value::eq).max_by_key(|run| run.len()).unwrap_or(&[]), Some(0))
    }),
    multiset("multiset-remove", &[This, Item], This, |call, x| remove(call, &x[0], &x[1])),
    multiset("multiset-remove-swapped", &[Item, This], This, |call, x| remove(call, &x[1], &x[0])),
    multiset("multiset-subtract", &[This, This], This, |call, x| {
        subtract(call, &x[0], &call.items(&x[1]))
    }),
    multiset("multiset-subtract-swapped", &[This, This], This, |call, x| {
        subtract(call, &x[1], &call.items(&x[0]))
    }),
    multiset("multiset-intersection", &[This, This], This, |call, x| {
        call.make(partition(call.items(&x[0]), &call.items(&x[1])).0)
    }),
    multiset("multiset-reset-counts", &[This], This, |call, x| {
        let mut items = call.items(&x[0]);
        items.dedup();
        call.make(items)
    }),
    define("multiset-sum-multisets", NESTED, &[This], Item, |call, x| {
        concatenate(call, &call.items(&x[0]))
    }),
    define("multiset-union-values", OF_TERMS, &[This], Item, |call, x| {
        let items = classes(&call.items(&x[0])).unwrap_or_default();
        for pair in items.windows(2).filter(|pair| pair[0] != pair[1]) {
            call.writable()?.union(pair[0], pair[1])?;
        }
        Ok(items.first().copied().map(Value::Class))
    })
    .needing(Context::WRITE),
    multiset("unstable-multiset-map", &[Function(&[Item], &OtherItem), This], Other, |call, x| {
        map(call, &x[0], &call.ordered_items(&x[1]))
    }),
    multiset("unstable-multiset-filter", &[PREDICATE, This], This, |call, x| filter(call, x, true)),
    multiset("unstable-multiset-filter-not", &[PREDICATE, This], This, |call, x| {
        filter(call, x, false)
    }),
    multiset("unstable-multiset-flat-map", &[Function(&[Item], &This), This], This, |call, x| {
        let mut items = Vec::new();
        for item in call.ordered_items(&x[1]) {
            match call.apply(&x[0], &[call.load_item(&item, 0)])? {
                Some(replacement) => items.extend(call.items(&replacement)),
                None => items.push(item),
            }
            check_length(items.len())?;
        }
        call.make(items)
    }),
    multiset(
        "unstable-multiset-reduce",
        &[Function(&[Item, Item], &Item), Item, This],
        Item,
        reduce,
    ),
    multiset("unstable-multiset-fill-index", &[This, INDEX], UNIT, fill_index)
        .needing(Context::FULL),
    multiset("unstable-multiset-clear-index", &[This, INDEX], UNIT, |call, x| {
        let Callee::Table(table) = call.closure(&x[1]).0.callee else { return Ok(None) };
        for (keys, _) in index_entries(call, x) {
            call.writable()?.remove(table, &keys)?;
        }
        holds(true)
    })
    .needing(Context::WRITE),
];

fn remove(call: &mut Call, multiset: &Value, item: &Value) -> Result<Option<Value>> {
    let item = call.store(item)?;
    subtract(call, multiset, &[item])
}

/// Has no value unless the multiset holds all of `items`.
fn subtract(call: &mut Call, multiset: &Value, items: &[Value]) -> Result<Option<Value>> {
    let (taken, rest) = partition(call.items(multiset), items);
    if taken.len() == items.len() { call.make(rest) } else { Ok(None) }
}

fn filter(call: &mut Call, arguments: &[Value], keeps_defined: bool) -> Result<Option<Value>> {
    let mut kept = Vec::new();
    for item in call.ordered_items(&arguments[1]) {
        if call.apply(&arguments[0], &[call.load_item(&item, 0)])?.is_some() == keeps_defined {
            kept.push(item);
        }
    }
    call.make(kept)
}

/// The second argument is the result for an empty multiset, and otherwise takes no part.
fn reduce(call: &mut Call, arguments: &[Value]) -> Result<Option<Value>> {
    let items = call.ordered_items(&arguments[2]);
    let Some((first, rest)) = items.split_first() else { return Ok(Some(arguments[1].clone())) };
    let mut result = call.load_item(first, 0);
    for item in rest {
        match call.apply(&arguments[0], &[result, call.load_item(item, 0)])? {
            Some(next) => result = next,
            None => return Ok(None),
        }
    }
    Ok(Some(result))
}

/// For a multiset and its index function: the keys of each distinct item, and its count.
fn index_entries(call: &Call, arguments: &[Value]) -> Vec<(Vec<ClassId>, usize)> {
    let (captured, items) = (call.items(&arguments[1]), call.ordered_items(&arguments[0]));
    let entry = |run: &[Value]| {
        Some((classes(&[&captured, &arguments[..1], &run[..1]].concat())?, run.len()))
    };
    items.chunk_by(Value::eq).filter_map(entry).collect()
}

/// Stops at an entry that is there already, so that a merge that adds doesn't count it twice.
fn fill_index(call: &mut Call, arguments: &[Value]) -> Result<Option<Value>> {
    let Callee::Table(table) = call.closure(&arguments[1]).0.callee else { return Ok(None) };
    for (keys, count) in index_entries(call, arguments) {
        if call.access.graph().get(table, &keys).is_some() {
            break;
        }
        let graph = call.writable()?;
        let count = graph.add_leaf(&Value::Int(count as i64))?;
        graph.set(table, &keys, count)?;
    }
    holds(true)
}
