//! A small problem around the cheapest trees: their classes, the rows that are most likely to
//! lower their DAG cost, and as much below those as a budget allows.

use super::graph::{Builder, Graph};
use super::source::{Candidate, Rows, Source};
use crate::ids::{DenseId, Id, Row};
use crate::tuning::{RIVALS_OUTSIDE_TREES, STEPS_PER_NEIGHBOR, STEPS_PER_READ, rivals_in_trees};
use crate::{Result, memory};

/// Rows are compared child by child with a row of at most this many, so that it stays linear.
const MAX_COMPARED_ARITY: usize = 4;

/// What a row's tree cost counts for in its rank, beside what it adds: enough to break ties.
const TREE_COST_SHARE: f64 = 1e-3;

/// The cheapest trees of some roots, in the numbering of the source that they came from.
pub(super) struct Start<'a, F> {
    pub roots: &'a [DenseId],
    /// Each class of the trees with its row's origin, children first.
    pub chosen: &'a [(DenseId, Row)],
    /// The cost of any class's cheapest tree, or a lower bound.
    pub tree_cost: F,
    /// The steps that the search may take.
    pub steps: u64,
    /// Whether the source has all the rows that the roots reach.
    pub is_whole: bool,
}

pub(super) struct Neighborhood {
    /// The trees' classes come first. Of the others, some may have no term.
    pub graph: Graph,
    /// The trees' row for each of their classes, and NONE for the others.
    pub chosen: Vec<Row>,
    /// Whether it lacks only rows that the cheapest DAG can do without.
    pub is_whole: bool,
}

/// A row with two estimates.
#[derive(Clone, Copy)]
struct Rated {
    row: Candidate,
    tree_cost: f64,
    /// What it would add to the trees, whose classes are paid for.
    added_cost: f64,
}

impl Rated {
    fn by_tree_cost(&self) -> (u64, Row) {
        (self.tree_cost.abs().to_bits(), self.row.origin)
    }

    fn by_promise(&self) -> (u64, Row) {
        ((self.added_cost + TREE_COST_SHARE * self.tree_cost).abs().to_bits(), self.row.origin)
    }
}

impl Neighborhood {
    pub fn around(source: &impl Source, start: &Start<impl Fn(DenseId) -> f64>) -> Result<Self> {
        let mut builder = Builder::new(source.class_bound(), start.roots)?;
        let in_trees = start.chosen.len();
        let mut origins = memory::filled(in_trees, Row::NONE)?;
        for &(class, origin) in start.chosen.iter().rev() {
            origins[builder.mention(class)?.index()] = origin;
        }
        let spare_rows = (start.steps / STEPS_PER_NEIGHBOR) as usize;
        let mut reads_left = (start.steps / STEPS_PER_READ) as usize;
        let (mut rows, mut rivals) = (Rows::default(), Vec::new());
        let (mut chosen, mut is_whole) = (memory::with_capacity(in_trees)?, start.is_whole);
        let graph = builder.finish(|class, out| {
            let own = origins.get(out.graph().num_classes()).copied();
            let limit = if own.is_some() { usize::MAX } else { reads_left };
            let is_full = own.is_none() && out.graph().num_rows() >= in_trees + spare_rows;
            if is_full || !source.read(class, limit, &mut rows)? {
                (is_whole, reads_left) = (false, 0);
                return Ok(());
            }
            reads_left = reads_left.saturating_sub(rows.candidates.len());
            let is_paid = |child| out.number(child).is_some_and(|number| number.index() < in_trees);
            rate(class, &rows, &start.tree_cost, is_paid, &mut rivals)?;

            let (first, width) = match own {
                Some(own) => {
                    chosen.push(Row::from_index(out.graph().num_rows()));
                    let first = rivals.iter().find(|rated| rated.row.origin == own);
                    (first, rivals_in_trees(spare_rows, in_trees))
                }
                None => (rivals.iter().min_by_key(|r| r.by_tree_cost()), RIVALS_OUTSIDE_TREES),
            };
            let Some(&Rated { row: first, .. }) = first else { return Ok(()) };
            rivals.retain(|rival| !dominates(&first, &rival.row, &rows));
            if rivals.len() > width {
                rivals.select_nth_unstable_by_key(width, Rated::by_promise);
                rivals.truncate(width);
                is_whole = false;
            }
            rivals.sort_unstable_by_key(Rated::by_promise);
            let mut kept = [&first].into_iter().chain(rivals.iter().map(|rival| &rival.row));
            kept.try_for_each(|row| out.row(row.origin, row.cost, rows.children(row)))
        })?;
        memory::reserve(&mut chosen, graph.num_classes() - in_trees)?;
        chosen.resize(graph.num_classes(), Row::NONE);
        Ok(Self { graph, chosen, is_whole })
    }
}

/// Rates the rows of `class`, but for those that are their own child.
fn rate(
    class: DenseId,
    rows: &Rows,
    tree_cost: impl Fn(DenseId) -> f64,
    is_paid: impl Fn(DenseId) -> bool,
    rated: &mut Vec<Rated>,
) -> Result<()> {
    rated.clear();
    memory::reserve(rated, rows.candidates.len())?;
    for &row in rows.candidates.iter().filter(|row| !rows.children(row).contains(&class)) {
        let mut rating = Rated { row, tree_cost: row.cost, added_cost: row.cost };
        for &child in rows.children(&row) {
            let cost = tree_cost(child);
            rating.tree_cost += cost;
            rating.added_cost += if is_paid(child) { 0.0 } else { cost };
        }
        rated.push(rating);
    }
    Ok(())
}

/// Whether `row` is `other`, or can always take its place: it costs no more, and has no child that
/// `other` lacks.
fn dominates(row: &Candidate, other: &Candidate, rows: &Rows) -> bool {
    let (needs, has) = (rows.children(row), rows.children(other));
    row.origin == other.origin
        || row.cost <= other.cost
            && needs.len() <= MAX_COMPARED_ARITY
            && needs.iter().all(|child| has.contains(child))
}
