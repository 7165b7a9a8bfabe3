//! Two ways to cut a small problem with the same cheapest trees out of a large graph.

use super::graph::Graph;
use super::source::{Candidate, Rows, Source};
use super::sum::Sum;
use super::sweep::{ROUNDING, TreeCosts};
use super::tree::Forest;
use crate::Result;
use crate::ids::{DenseId, Id, Row};
use crate::tuning::{NEAR_FIRST_ROWS, NEAR_GROWTH};

/// The classes nearest to the roots, with their cheapest forest, if at most `max_rows` of their
/// rows prove which of the roots' trees are cheapest.
///
/// A class that isn't read gets one leaf, whose origin is NONE, at the least cost of any row. No
/// term of it is cheaper, so trees that do without such leaves are the cheapest in the whole graph.
pub(super) fn near_roots(
    source: &impl Source,
    roots: &[DenseId],
    least_cost: f64,
    max_rows: usize,
) -> Result<Option<(Graph, Forest<Sum>)>> {
    let (mut limit, mut rows) = (NEAR_FIRST_ROWS.max(NEAR_GROWTH * roots.len()), Rows::default());
    while limit <= max_rows {
        let mut left = Some(limit);
        let graph = Graph::reachable(source.class_bound(), roots, |class, out| {
            left = match left {
                Some(left) if source.read(class, left, &mut rows)? => {
                    Some(left - rows.candidates.len())
                }
                _ => None,
            };
            if left.is_none() {
                return out.row(Row::NONE, least_cost, &[]);
            }
            // A row that costs as much alone as a leaf of its class is of no use.
            let leaves = rows.candidates.iter().filter(|row| rows.children(row).is_empty());
            let leaf = leaves.map(|row| row.cost).fold(f64::INFINITY, f64::min);
            rows.keep_in_order(|row, children| children.is_empty() || row.cost < leaf);
            rows.candidates
                .iter()
                .try_for_each(|row| out.row(row.origin, row.cost, rows.children(row)))
        })?;
        let forest = Forest::cheapest(&graph)?;
        if forest.root_without_term(&graph).is_some() {
            return Ok(None);
        }
        if forest.rows(&graph)?.iter().all(|&row| graph.origin(row) != Row::NONE) {
            return Ok(Some((graph, forest)));
        }
        limit *= NEAR_GROWTH;
    }
    Ok(None)
}

/// The rows that the roots reach through rows which are as cheap as their classes, or so nearly
/// that only a more precise sum can tell. With whole costs, most classes keep just the first.
pub(super) fn cheapest_rows(
    source: &impl Source,
    roots: &[DenseId],
    costs: &TreeCosts,
    has_whole_costs: bool,
) -> Result<Graph> {
    let mut rows = Rows::default();
    Graph::reachable(source.class_bound(), roots, |class, out| {
        source.read(class, usize::MAX, &mut rows)?;
        let least = costs.get(class);
        let is_exact = has_whole_costs && least < (1u64 << f64::MANTISSA_DIGITS) as f64;
        let most = if is_exact { least } else { least * (1.0 + ROUNDING) };
        let is_cheapest = |row: &Candidate, children: &[DenseId]| {
            row.cost + children.iter().map(|&child| costs.get(child)).sum::<f64>() <= most
        };
        if is_exact {
            let cheapest =
                rows.candidates.iter().filter(|row| is_cheapest(row, rows.children(row)));
            // If its children are all cheaper than its class, it can't lie on a cycle.
            if let Some(first) = cheapest.min_by_key(|row| row.origin)
                && rows.children(first).iter().all(|&child| costs.get(child) < least)
            {
                return out.row(first.origin, first.cost, rows.children(first));
            }
        }
        rows.keep_in_order(is_cheapest);
        rows.candidates.iter().try_for_each(|row| out.row(row.origin, row.cost, rows.children(row)))
    })
}
