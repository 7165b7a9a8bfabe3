//! The primitives of Vec, Set, Map and Pair, and those that take values of any sort.

use std::cmp::Ordering;

use egcanon::Result;
use egcanon::Value;

use super::Context;
use super::call::{Call, check_length, classes, count, holds, natural, order};
use super::signature::Arity::Repeated;
use super::signature::Slot::{Function, Is, Item, Other, OtherItem, Second, This};
use super::signature::{Definition, Family, I64, UNIT, define};
use crate::sorts::{Kind, SortId};

const ANY: Family = |_, _| true;
const VEC: Family = |sorts, sort| matches!(sorts.kind(sort), Kind::Vec(_));
const VEC_OF_I64: Family = |sorts, sort| *sorts.kind(sort) == Kind::Vec(SortId::I64);
const VEC_OF_TERMS: Family =
    |sorts, sort| matches!(*sorts.kind(sort), Kind::Vec(item) if *sorts.kind(item) == Kind::Eq);
const SET: Family = |sorts, sort| matches!(sorts.kind(sort), Kind::Set(_));
const MAP: Family = |sorts, sort| matches!(sorts.kind(sort), Kind::Map(..));
const PAIR: Family = |sorts, sort| matches!(sorts.kind(sort), Kind::Pair(..));

pub(super) const ALL: &[Definition] = &[
    define("!=", ANY, &[This, This], UNIT, |_, x| holds(x[0] != x[1])),
    define("value-eq", ANY, &[This, This], UNIT, |_, x| holds(x[0] == x[1])),
    define("bool-!=", ANY, &[This, This], Is(SortId::BOOL), |_, x| Ok(Some((x[0] != x[1]).into()))),
    define("ordering-min", ANY, &[This, This], This, |call, x| first_if(call, x, Ordering::Less)),
    define("ordering-max", ANY, &[This, This], This, |call, x| {
        first_if(call, x, Ordering::Greater)
    }),
    define("vec-empty", VEC, &[], This, collect).row(),
    define("vec-of", VEC, &[Item], This, collect).taking(Repeated).row(),
    define("vec-append", VEC, &[This], This, concatenate).taking(Repeated),
    define("vec-push", VEC, &[This, Item], This, insert),
    define("vec-length", VEC, &[This], I64, length),
    define("vec-contains", VEC, &[This, Item], UNIT, |call, x| holds(has(call, &x[0], &x[1])?)),
    define("vec-not-contains", VEC, &[This, Item], UNIT, |call, x| {
        holds(!has(call, &x[0], &x[1])?)
    }),
    define("vec-get", VEC, &[This, I64], Item, |call, x| {
        get(call, &call.items(&x[0]), natural(&x[1]))
    }),
    define("vec-pop", VEC, &[This], This, |call, x| {
        let mut items = call.items(&x[0]);
        items.pop();
        call.make(items)
    }),
    define("vec-set", VEC, &[This, I64, Item], This, splice),
    define("vec-remove", VEC, &[This, I64], This, splice),
    define("vec-range", VEC_OF_I64, &[I64], This, |call, x| {
        let end = check_length(natural(&x[0]).unwrap_or(0))? as i64;
        collect(call, &(0..end).map(Value::Int).collect::<Vec<_>>())
    }),
    define("vec-union", VEC_OF_TERMS, &[This, This], This, |call, x| {
        let [left, right] = [0, 1].map(|side| classes(&call.items(&x[side])).unwrap_or_default());
        if left.len() != right.len() {
            return Ok(None);
        }
        for (a, b) in left.into_iter().zip(right) {
            call.writable()?.union(a, b)?;
        }
        Ok(Some(x[0].clone()))
    })
    .needing(Context::WRITE),
    define("unstable-vec-map", VEC, &[Function(&[Item], &OtherItem), This], Other, |call, x| {
        map(call, &x[0], &call.items(&x[1]))
    }),
    define("set-empty", SET, &[], This, collect).row(),
    define("set-of", SET, &[Item], This, collect).taking(Repeated).row(),
    define("set-insert", SET, &[This, Item], This, insert),
    define("set-union", SET, &[This, This], This, concatenate),
    define("set-length", SET, &[This], I64, length),
    define("set-contains", SET, &[This, Item], UNIT, |call, x| holds(has(call, &x[0], &x[1])?)),
    define("set-not-contains", SET, &[This, Item], UNIT, |call, x| {
        holds(!has(call, &x[0], &x[1])?)
    }),
    define("set-get", SET, &[This, I64], Item, |call, x| {
        get(call, &call.ordered_items(&x[0]), natural(&x[1]))
    }),
    define("set-remove", SET, &[This, Item], This, |call, x| {
        let item = call.store(&x[1])?;
        call.make(partition(call.items(&x[0]), &[item]).1)
    }),
    define("set-intersect", SET, &[This, This], This, |call, x| {
        call.make(partition(call.items(&x[0]), &call.items(&x[1])).0)
    }),
    define("set-diff", SET, &[This, This], This, |call, x| {
        call.make(partition(call.items(&x[0]), &call.items(&x[1])).1)
    }),
    define("map-empty", MAP, &[], This, collect).row(),
    define("map-of", MAP, &[Item, Second], This, collect).taking(Repeated),
    define("map-insert", MAP, &[This, Item, Second], This, insert),
    define("map-length", MAP, &[This], I64, |call, x| count(call.items(&x[0]).len() / 2)),
    define("map-contains", MAP, &[This, Item], UNIT, |call, x| holds(find(call, x)?.1.is_some())),
    define("map-not-contains", MAP, &[This, Item], UNIT, |call, x| {
        holds(find(call, x)?.1.is_none())
    }),
    define("map-get", MAP, &[This, Item], Second, |call, x| {
        let (items, place) = find(call, x)?;
        get(call, &items, place.map(|place| place + 1))
    }),
    define("map-remove", MAP, &[This, Item], This, |call, x| {
        let (mut items, place) = find(call, x)?;
        if let Some(place) = place {
            items.drain(place..place + 2);
        }
        call.make(items)
    }),
    define("pair", PAIR, &[Item, Second], This, collect).row(),
    define("pair-first", PAIR, &[This], Item, |call, x| get(call, &call.items(&x[0]), Some(0))),
    define("pair-second", PAIR, &[This], Second, |call, x| get(call, &call.items(&x[0]), Some(1))),
];

fn first_if(call: &mut Call, pair: &[Value], wanted: Ordering) -> Result<Option<Value>> {
    let found = match call.layout.this {
        SortId::I64 | SortId::BOOL => order(&pair[0], &pair[1]),
        _ => order(&call.store(&pair[0])?, &call.store(&pair[1])?),
    };
    Ok(Some(pair[usize::from(found != wanted)].clone()))
}

pub(super) fn collect(call: &mut Call, items: &[Value]) -> Result<Option<Value>> {
    let items = call.store_all(items)?;
    call.make(items)
}

pub(super) fn concatenate(call: &mut Call, containers: &[Value]) -> Result<Option<Value>> {
    let mut items = Vec::new();
    for container in containers {
        items.extend(call.items(container));
        check_length(items.len())?;
    }
    call.make(items)
}

/// Adds the later arguments to the first.
pub(super) fn insert(call: &mut Call, arguments: &[Value]) -> Result<Option<Value>> {
    let mut items = call.items(&arguments[0]);
    items.extend(call.store_all(&arguments[1..])?);
    call.make(items)
}

pub(super) fn length(call: &mut Call, arguments: &[Value]) -> Result<Option<Value>> {
    count(call.items(&arguments[0]).len())
}

pub(super) fn has(call: &mut Call, container: &Value, item: &Value) -> Result<bool> {
    Ok(call.items(container).contains(&call.store(item)?))
}

pub(super) fn get(call: &Call, items: &[Value], place: Option<usize>) -> Result<Option<Value>> {
    Ok(place.and_then(|place| Some(call.load_item(items.get(place)?, place))))
}

/// In a vector, replaces the item at a place by the arguments after that place.
fn splice(call: &mut Call, arguments: &[Value]) -> Result<Option<Value>> {
    let mut items = call.items(&arguments[0]);
    let Some(place) = natural(&arguments[1]).filter(|&place| place < items.len()) else {
        return Ok(None);
    };
    items.splice(place..=place, call.store_all(&arguments[2..])?);
    call.make(items)
}

/// A map's items, and the place of a key among them.
fn find(call: &mut Call, arguments: &[Value]) -> Result<(Vec<Value>, Option<usize>)> {
    let (items, key) = (call.items(&arguments[0]), call.store(&arguments[1])?);
    let place = (0..items.len()).step_by(2).find(|&place| items[place] == key);
    Ok((items, place))
}

/// The items that have a partner among `others`, and the rest. Each of those is a partner once.
pub(super) fn partition(mut items: Vec<Value>, others: &[Value]) -> (Vec<Value>, Vec<Value>) {
    let mut others: Vec<_> = others.iter().collect();
    others.sort_by(|a, b| order(a, b));
    items.sort_by(order);
    let mut others = others.into_iter().peekable();
    items.into_iter().partition(|item| {
        while others.next_if(|other| order(other, item).is_lt()).is_some() {}
        others.next_if_eq(&item).is_some()
    })
}

/// The container of a function's results, without the items where it has none.
pub(super) fn map(call: &mut Call, function: &Value, items: &[Value]) -> Result<Option<Value>> {
    let mut results = Vec::new();
    for item in items {
        results.extend(call.apply(function, &[call.load_item(item, 0)])?);
    }
    collect(call, &results)
}
