//! Shrinks an extraction problem without changing its least DAG cost.

use std::cmp::Ordering;
use std::time::Instant;

use super::graph::Graph;
use super::required::Required;
use super::sum::{Sum, Value};
use super::tree::Forest;
use crate::error::poll;
use crate::ids::{DenseId, Id, Row};
use crate::tuning::{DOMINANCE_RIVALS, PRUNE_PASSES};
use crate::{Result, Stop, memory};

/// A smaller problem with the same optimum, whose rows' origins are rows of `whole`.
///
/// Every class of it has a finite term, and no row names a child twice. `forest` is the cheapest
/// forest of `whole`, and covers its roots.
pub(super) fn prune(
    whole: &Graph,
    forest: &Forest<Sum>,
    deadline: Option<Instant>,
    stop: Stop,
) -> Result<Graph> {
    let mut graph = without_useless_rows(whole, forest, |row| row)?;
    let mut size = whole.size();
    for pass in 0..PRUNE_PASSES {
        // Another pass is only worth its time after a good gain.
        let stalled = pass > 0 && graph.size() + size / 64 >= size;
        let late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if stalled || late || graph.is_choiceless() {
            break;
        }
        poll(stop)?;
        size = graph.size();
        graph = without_dominated_rows(&with_forced_roots(&graph)?)?;
        graph = without_useless_rows(&graph, &Forest::cheapest(&graph)?, |row| graph.origin(row))?;
    }
    Ok(graph)
}

/// Drops rows with no finite term, rows that are their own child, and rows that cost as much alone
/// as their class's whole cheapest tree, which can always take their place.
fn without_useless_rows(
    graph: &Graph,
    forest: &Forest<Sum>,
    origin: impl Fn(Row) -> Row,
) -> Result<Graph> {
    let mut children = Vec::new();
    Graph::reachable(graph.num_classes(), graph.root_classes(), |class, out| {
        let (best, bound) = (forest.choice[class.index()], forest.values[class.index()]);
        let usable = |&child: &DenseId| child != class && forest.choice[child.index()] != Row::NONE;
        let may_be_cheaper =
            |row| Sum::from(graph.cost(row)).compare(bound).is_none_or(Ordering::is_lt);
        for row in graph.rows(class) {
            if row == best || may_be_cheaper(row) && graph.children(row).iter().all(usable) {
                children.clear();
                memory::reserve(&mut children, graph.children(row).len())?;
                children.extend_from_slice(graph.children(row));
                children.sort_unstable();
                children.dedup();
                out.row(origin(row), graph.cost(row), &children)?;
            }
        }
        Ok(())
    })
}

/// Makes a root of each class that no term does without, and drops rows that force a cycle.
///
/// A root is paid for anyway, so an edge to one matters only where it could close a cycle. The
/// others are cut, which leaves more rows comparable.
fn with_forced_roots(graph: &Graph) -> Result<Graph> {
    let required = Required::analyze(graph, &Forest::cheapest(graph)?)?;
    let by_roots = required.as_ref().map(|required| required.by_any(graph.root_classes()));
    let forced = |class: DenseId| match &by_roots {
        Some(by_roots) => by_roots(class),
        None => class.index() < graph.root_classes().len(),
    };
    let mut roots = memory::with_capacity(graph.num_classes())?;
    roots.extend(graph.class_ids().filter(|&class| forced(class)));
    let component = graph.components()?;
    let mut children = Vec::new();
    Graph::reachable(graph.num_classes(), &roots, |class, out| {
        let leads_back =
            |&child: &DenseId| required.as_ref().is_some_and(|r| r.contains(child, class));
        let matters = |&&child: &&DenseId| {
            !forced(child) || component[child.index()] == component[class.index()]
        };
        for row in graph.rows(class).filter(|&row| !graph.children(row).iter().any(leads_back)) {
            children.clear();
            memory::reserve(&mut children, graph.children(row).len())?;
            children.extend(graph.children(row).iter().filter(matters));
            out.row(graph.origin(row), graph.cost(row), &children)?;
        }
        Ok(())
    })
}

/// Drops a row if another of its class costs no more and has no child that it lacks.
fn without_dominated_rows(graph: &Graph) -> Result<Graph> {
    // For each class, the latest row seen that has it as a child.
    let mut user = memory::filled(graph.num_classes(), Row::NONE)?;
    let (mut rows, mut rivals) = (Vec::new(), Vec::with_capacity(DOMINANCE_RIVALS));
    Graph::reachable(graph.num_classes(), graph.root_classes(), |class, out| {
        rows.clear();
        memory::reserve(&mut rows, graph.rows(class).len())?;
        rows.extend(graph.rows(class));
        rows.sort_unstable_by_key(|&row| (graph.cost(row).key(), graph.children(row).len(), row));
        rivals.clear();
        for &row in &rows {
            let children = graph.children(row);
            children.iter().for_each(|&child| user[child.index()] = row);
            let shared = |&child: &DenseId| user[child.index()] == row;
            if rivals.iter().any(|&rival| graph.children(rival).iter().all(shared)) {
                continue;
            }
            if rivals.len() < DOMINANCE_RIVALS {
                rivals.push(row);
            }
            out.row(graph.origin(row), graph.cost(row), children)?;
        }
        Ok(())
    })
}
