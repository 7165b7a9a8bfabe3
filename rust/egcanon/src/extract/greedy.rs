//! Lowers the DAG cost of the cheapest trees, in about the time that finding them took.
//!
//! It cuts out a [`Neighborhood`] of the trees and gives that a short search.

use std::cmp::Ordering;
use std::time::Instant;

use super::choice::Choice;
use super::graph::Graph;
use super::neighborhood::{Neighborhood, Start};
use super::source::Source;
use super::sum::{Sum, Value};
use super::tree::Forest;
use super::{Method, search};
use crate::ids::{DenseId, Id, Row};
use crate::tuning::greedy_steps;
use crate::{Result, Stop, memory};

/// The roots' trees in the cheapest `forest` of `graph`, improved unless `method` asks for trees.
/// `is_whole` says whether `graph` has all the rows that its roots reach.
pub(super) fn from_forest(
    graph: &Graph,
    forest: &Forest<Sum>,
    is_whole: bool,
    method: Method,
    deadline: Option<Instant>,
    stop: Stop,
) -> Result<Choice> {
    let rows = forest.rows(graph)?;
    let trees = Choice::cheapest_tree(graph, forest, &rows)?;
    if method == Method::Tree {
        return Ok(trees);
    }
    let start = Start {
        roots: graph.asked_roots(),
        chosen: &memory::collected(rows.iter().map(|&row| (graph.class(row), graph.origin(row))))?,
        tree_cost: |class: DenseId| forest.values[class.index()].nearest(),
        steps: greedy_steps(0, graph.size()),
        is_whole,
    };
    improve(graph, &start, trees, deadline, stop)
}

/// A term whose DAG cost is no higher than that of `trees`, which `start` describes.
pub(super) fn improve(
    source: &impl Source,
    start: &Start<impl Fn(DenseId) -> f64>,
    trees: Choice,
    deadline: Option<Instant>,
    stop: Stop,
) -> Result<Choice> {
    if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
        return Ok(trees.proved(false));
    }
    let Neighborhood { graph, chosen, is_whole } = Neighborhood::around(source, start)?;
    let bound = is_whole.then(|| unavoidable_cost(&graph)).transpose()?;
    let is_least = |choice: &Choice| {
        bound.and_then(|bound| bound.compare(choice.dag_cost)).is_some_and(Ordering::is_ge)
    };
    let mut best = trees;
    if graph.num_rows() > start.chosen.len() && !is_least(&best) {
        let choice = search::improve(&graph, chosen, start.steps, deadline, stop)?;
        best = best.or_cheaper(Choice::of(&graph, &graph.needed_rows(choice.into_iter())?)?);
    }
    let is_choiceless = is_whole && graph.num_rows() == start.chosen.len();
    let is_optimal = best.dag_cost.nearest().is_finite() && (is_choiceless || is_least(&best));
    Ok(best.proved(is_optimal))
}

/// A lower bound on the DAG cost: the cheapest row of each class that plainly can't be avoided.
/// Those are the roots, and any class that is a child of all the rows of another such class.
fn unavoidable_cost(graph: &Graph) -> Result<Sum> {
    let mut is_forced = memory::filled(graph.num_classes(), false)?;
    // For each class, the last row of a run, from the first of a class, that all have it as a child.
    let mut run_ends = memory::filled(graph.num_classes(), Row::NONE)?;
    let mut pending = memory::with_capacity(graph.num_classes())?;
    pending.extend_from_slice(graph.root_classes());
    pending.iter().for_each(|root| is_forced[root.index()] = true);
    let mut total = Sum::from(0.0);
    while let Some(class) = pending.pop() {
        let span = graph.row_span(class);
        for row in graph.rows(class) {
            for &child in graph.children(row) {
                let end = &mut run_ends[child.index()];
                if row.index() == span.start || *end == Row(row.0 - 1) {
                    *end = row;
                    let is_in_all = row.index() + 1 == span.end;
                    if is_in_all && !std::mem::replace(&mut is_forced[child.index()], true) {
                        pending.push(child);
                    }
                }
            }
        }
        let least = graph.rows(class).map(|row| graph.cost(row)).fold(f64::INFINITY, f64::min);
        total = total.plus(least.into());
    }
    Ok(total)
}
