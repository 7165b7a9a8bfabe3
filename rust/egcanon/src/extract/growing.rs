//! Extraction from a growing graph, which reads no more of it than the answer needs.

use std::time::Instant;

use hashbrown::HashMap;

use super::choice::Choice;
use super::graph::Graph;
use super::neighborhood::Start;
use super::part::{Labels, Part};
use super::source::{Rows, Source};
use super::sweep::TreeCosts;
use super::tree::Forest;
use super::{Extracted, Extractor, Method, greedy, narrow};
use crate::egraph::reach::{Reach, is_fraction};
use crate::error::refuse;
use crate::ids::{ClassId, DenseId, Id, Leader, OpId, Row};
use crate::tuning::{ROWS_PER_NEAR_ROW, greedy_steps};
use crate::{EGraph, Result, Stop, memory};

/// Costs by operator. The rows of any other operator keep their own, so the default changes none.
/// A row of infinite cost is never chosen.
#[derive(Clone, Debug, Default)]
pub struct Costs(HashMap<OpId, f64>);

impl FromIterator<(OpId, f64)> for Costs {
    fn from_iter<I: IntoIterator<Item = (OpId, f64)>>(costs: I) -> Self {
        Self(costs.into_iter().collect())
    }
}

impl EGraph {
    /// Rebuilds, and chooses a cheap term for each of `roots`. Subsumed rows are never chosen.
    ///
    /// The result is the same every time and at every thread count, unless `deadline` cuts a
    /// search short. It is an error if a root has no finite term, or reaches a negative cost.
    pub fn extract(
        &mut self,
        roots: &[ClassId],
        costs: &Costs,
        method: Method,
        deadline: Option<Instant>,
        stop: Stop,
    ) -> Result<Extracted> {
        let graph = Priced { reach: self.reach(stop)?, costs };
        let roots = graph.leaders(roots)?;
        match graph.choose_in_place(&roots, method, deadline, stop)? {
            Some(choice) => Extracted::new(&choice, |first| {
                let op = graph.reach.row(first).0;
                (graph.reach.image_row(first), op, graph.reach.operator(op))
            }),
            None => Extractor::try_from(graph.part(&roots)?)?.extract(method, deadline, stop),
        }
    }

    /// Rebuilds, and copies out the rows that `roots` reach, but for the subsumed ones.
    pub fn part(&mut self, roots: &[ClassId], costs: &Costs, stop: Stop) -> Result<Part> {
        let graph = Priced { reach: self.reach(stop)?, costs };
        graph.part(&graph.leaders(roots)?)
    }
}

/// A graph under some costs. As a source, it numbers a class by its leader, and gives as a row's
/// origin the first of its equals.
pub(super) struct Priced<'a> {
    pub reach: Reach<'a>,
    costs: &'a Costs,
}

impl Priced<'_> {
    #[inline]
    pub fn cost(&self, row: Row, op: OpId) -> f64 {
        let given = if self.costs.0.is_empty() { None } else { self.costs.0.get(&op) };
        given.copied().unwrap_or_else(|| self.reach.cost(row))
    }

    fn leaders(&self, roots: &[ClassId]) -> Result<Vec<DenseId>> {
        let mut leaders = memory::with_capacity(roots.len())?;
        for (place, &root) in roots.iter().enumerate() {
            let Some(leader) = self.reach.leader(root) else {
                refuse!("roots[{place}] names class {}, which has no row", root.0)
            };
            leaders.push(DenseId(leader.0));
        }
        Ok(leaders)
    }

    /// None where the job needs all that the roots reach, be it only to say what is wrong.
    fn choose_in_place(
        &self,
        roots: &[DenseId],
        method: Method,
        deadline: Option<Instant>,
        stop: Stop,
    ) -> Result<Option<Choice>> {
        let given = self.costs.0.values().copied();
        let least_cost = given.clone().fold(self.reach.least_cost(), f64::min);
        if method == Method::Search || least_cost < 0.0 || given.clone().any(f64::is_nan) {
            return Ok(None);
        }
        let num_rows = self.reach.num_rows();
        if let Some((graph, forest)) =
            narrow::near_roots(self, roots, least_cost, num_rows / ROWS_PER_NEAR_ROW)?
        {
            let is_whole = graph.row_ids().all(|row| graph.origin(row) != Row::NONE);
            return greedy::from_forest(&graph, &forest, is_whole, method, deadline, stop)
                .map(Some);
        }
        let Some(costs) = TreeCosts::of(self, roots, stop)? else { return Ok(None) };
        let has_whole_costs = self.reach.has_whole_costs() && !given.clone().any(is_fraction);
        let graph = narrow::cheapest_rows(self, roots, &costs, has_whole_costs)?;
        let (rows, trees);
        if graph.is_choiceless() {
            rows = graph.needed_rows(graph.row_ids())?;
            trees = Choice::of(&graph, &rows)?.proved(true);
        } else {
            let forest = Forest::cheapest(&graph)?;
            rows = forest.rows(&graph)?;
            trees = Choice::cheapest_tree(&graph, &forest, &rows)?;
        }
        if method == Method::Tree {
            return Ok(Some(trees));
        }
        let in_source = |&row: &Row| (graph.source(graph.class(row)), graph.origin(row));
        let start = Start {
            roots,
            chosen: &memory::collected(rows.iter().map(in_source))?,
            tree_cost: |class| costs.get(class),
            steps: greedy_steps(num_rows, graph.size()),
            is_whole: true,
        };
        greedy::improve(self, &start, trees, deadline, stop).map(Some)
    }

    fn part(&self, roots: &[DenseId]) -> Result<Part> {
        let mut rows = Rows::default();
        let mut graph = Graph::reachable(self.class_bound(), roots, |class, out| {
            self.read_if(class, usize::MAX, &mut rows, |_| true)?;
            rows.keep_in_order(|_, _| true);
            rows.candidates
                .iter()
                .try_for_each(|row| out.row(row.origin, row.cost, rows.children(row)))
        })?;
        let (firsts, reach) = (graph.take_origins()?, self.reach);
        let ops = memory::collected(firsts.iter().map(|&first| reach.row(first).0))?;
        let mut values = HashMap::new();
        ops.iter().for_each(|&op| _ = values.entry(op).or_insert_with(|| reach.operator(op)));
        let id_of = |class| reach.id(Leader(graph.source(class).0));
        let labels = Labels {
            ops,
            rows: memory::collected(firsts.iter().map(|&first| reach.image_row(first)))?,
            ids: memory::collected(graph.class_ids().map(id_of))?,
            commutative: memory::copied(reach.commutative())?,
            values,
        };
        Ok(Part { graph, labels })
    }

    /// As [`Source::read`], for the rows whose cost `keep` accepts.
    fn read_if(
        &self,
        class: DenseId,
        limit: usize,
        rows: &mut Rows,
        keep: impl Fn(f64) -> bool,
    ) -> Result<bool> {
        let reach = self.reach;
        rows.clear();
        for row in reach.members(Leader(class.0)).filter(|&row| reach.is_usable(row)) {
            let (op, children) = reach.row(row);
            let cost = self.cost(row, op);
            if !keep(cost) {
                continue;
            } else if rows.candidates.len() == limit {
                return Ok(false);
            }
            let children = rows.push(reach.first(row), cost, children.map(|c| DenseId(c.0)))?;
            if reach.is_commutative(op) {
                children.sort_unstable_by_key(|child| reach.id(Leader(child.0)));
            }
        }
        Ok(true)
    }
}

impl Source for Priced<'_> {
    fn class_bound(&self) -> usize {
        self.reach.row_bound()
    }

    fn read(&self, class: DenseId, limit: usize, rows: &mut Rows) -> Result<bool> {
        self.read_if(class, limit, rows, f64::is_finite)
    }
}
