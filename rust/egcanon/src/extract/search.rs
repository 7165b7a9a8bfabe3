//! Lowers a term's DAG cost by seeded annealing, on a budget of steps rather than of time.
//!
//! An *episode* perturbs the term, then cools it through a few *passes*. A pass offers every live
//! class each of its other rows, and tries to do without it.

use std::time::Instant;

use super::graph::Graph;
use super::lists::Lists;
use super::moves::Moves;
use super::random::Random;
use super::selection::Selection;
use super::tree::Forest;
use crate::error::poll;
use crate::ids::{DenseId, Id, Row};
use crate::tuning::{COOLING, PASS_STEPS, PATIENCE, POLL_STEPS, forest_steps, search_steps};
use crate::{Result, Stop, memory};

/// Returns an acyclic choice for `graph` that is no costlier than its cheapest trees.
pub(super) fn search(graph: &Graph, deadline: Option<Instant>, stop: Stop) -> Result<Vec<Row>> {
    let start = Forest::cheapest(graph)?.choice;
    if graph.is_choiceless() {
        return Ok(start);
    }
    improve(graph, start, search_steps(graph.size()), deadline, stop)
}

/// Returns an acyclic choice that is no costlier than `start`, after about this many steps.
///
/// `start` must cover the roots' terms, and may have NONE for any other class. If the steps are
/// too few to grow a forest and then finish a pass, it makes one pass without the forest.
pub(super) fn improve(
    graph: &Graph,
    mut start: Vec<Row>,
    steps: u64,
    deadline: Option<Instant>,
    stop: Stop,
) -> Result<Vec<Row>> {
    let component = graph.components()?;
    let is_hurried = steps < PASS_STEPS * graph.size() + forest_steps(graph.size());
    if is_hurried {
        fill_in(graph, &mut start);
    }
    let mut search = Search {
        graph,
        parents: graph.parents()?,
        selection: Selection::new(graph, &component, start)?,
        random: Random::default(),
        budget: Budget {
            steps: steps.max(PASS_STEPS * graph.size()),
            next_poll: 0,
            deadline,
            stop,
        },
    };
    if is_hurried {
        search.pass(0.0)?;
        return memory::copied(search.selection.choice());
    }
    search.run()
}

/// Gives classes without a row their first whose children have one. Children mostly come later.
fn fill_in(graph: &Graph, choice: &mut [Row]) {
    for class in (0..graph.num_classes()).rev().map(DenseId::from_index) {
        if choice[class.index()] == Row::NONE {
            let has_row = |child: &DenseId| choice[child.index()] != Row::NONE;
            let first = graph.rows(class).find(|&row| graph.children(row).iter().all(has_row));
            choice[class.index()] = first.unwrap_or(Row::NONE);
        }
    }
}

struct Search<'a> {
    graph: &'a Graph,
    parents: Lists<Row>,
    selection: Selection<'a>,
    random: Random,
    budget: Budget<'a>,
}

struct Budget<'a> {
    steps: u64,
    next_poll: u64,
    deadline: Option<Instant>,
    stop: Stop<'a>,
}

impl Budget<'_> {
    fn is_spent(&mut self, selection: &Selection) -> Result<bool> {
        if selection.work >= self.next_poll {
            self.next_poll = selection.work + POLL_STEPS;
            poll(self.stop)?;
            if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                self.steps = 0;
            }
        }
        Ok(selection.work >= self.steps)
    }
}

struct Snapshot {
    cost: f64,
    choice: Vec<Row>,
}

impl Search<'_> {
    fn run(&mut self) -> Result<Vec<Row>> {
        self.cool(0.0)?;
        let (mut best, mut base) = (self.snapshot()?, self.snapshot()?);
        let mut failures = 0;
        while self.can_afford_a_pass()? {
            let restart = failures >= PATIENCE;
            self.selection.restore(memory::copied(&base.choice)?);
            let temperature = self.perturb(restart)?;
            self.cool(temperature)?;
            let cost = self.selection.cost();
            failures = if restart || cost < base.cost { 0 } else { failures + 1 };
            if restart || cost <= base.cost {
                base = self.snapshot()?;
            }
            if cost < best.cost {
                best = self.snapshot()?;
            }
        }
        Ok(best.choice)
    }

    /// A pass starts by growing a forest, which can't be cut short.
    fn can_afford_a_pass(&mut self) -> Result<bool> {
        let after_forest = self.selection.work + forest_steps(self.graph.size());
        Ok(!self.budget.is_spent(&self.selection)? && after_forest < self.budget.steps)
    }

    fn snapshot(&self) -> Result<Snapshot> {
        let choice = memory::copied(self.selection.choice())?;
        Ok(Snapshot { cost: self.selection.cost(), choice })
    }

    /// Opens an episode, by regrowing the term or by heating it. Returns the temperature.
    fn perturb(&mut self, restart: bool) -> Result<f64> {
        if restart || self.random.below(2) == 0 {
            let unsharing =
                if restart { 1.0 } else { self.random.fraction() * self.random.fraction() };
            self.regrow(unsharing)?;
            return Ok(0.0);
        }
        // Costs can span many magnitudes, so each episode takes its scale from one chosen row.
        let (graph, selection) = (self.graph, &self.selection);
        let live = graph.class_ids().filter(|&class| selection.is_live(class));
        let mut costs = live.map(|class| graph.cost(selection.row(class))).filter(|&c| c > 0.0);
        let pick = self.random.below(costs.clone().count());
        Ok(costs.nth(pick).unwrap_or(0.0) * self.random.fraction())
    }

    fn cool(&mut self, temperature: f64) -> Result<()> {
        for share in COOLING {
            if !self.can_afford_a_pass()? {
                break;
            }
            self.reprice()?;
            self.pass(temperature * share)?;
        }
        Ok(())
    }

    /// Chooses every row anew under noisy costs, each live class splitting its cost among its
    /// parents unless it is unshared, with probability `unsharing`.
    fn regrow(&mut self, unsharing: f64) -> Result<()> {
        let Self { graph, parents, selection, random, .. } = self;
        let noise = random.fraction() / 2.0;
        let forest = Forest::grow(graph, parents, |row, below: f64| {
            let value = (graph.cost(row) + below) * (1.0 - noise * random.fraction());
            let sharers = selection.references(graph.class(row));
            let shared = sharers > 1 && random.fraction() > unsharing;
            Some(if shared { value / f64::from(sharers) } else { value })
        })?;
        self.adopt(forest);
        Ok(())
    }

    /// Keeps the term, and gives each class outside it the row that would add least to it.
    fn reprice(&mut self) -> Result<()> {
        let Self { graph, parents, selection, random, .. } = self;
        // A class with one parent may leave with that parent, so it is only partly free.
        let partly = random.fraction();
        let forest = Forest::grow(graph, parents, |row, below: f64| {
            let (class, value) = (graph.class(row), graph.cost(row) + below);
            match selection.references(class) {
                0 => Some(value * (1.0 - random.fraction() / 10.0)),
                _ if selection.row(class) != row => None,
                1 => Some(value * partly),
                _ => Some(0.0),
            }
        })?;
        self.adopt(forest);
        Ok(())
    }

    fn adopt(&mut self, forest: Forest<f64>) {
        self.selection.adopt(forest);
        self.selection.work += forest_steps(self.graph.size());
    }

    fn pass(&mut self, temperature: f64) -> Result<()> {
        let Self { graph, parents, selection, random, budget } = self;
        let mut moves = Moves::new(graph, parents, selection, random, temperature);
        for class in moves.random.rotated(0..graph.num_classes()) {
            if !moves.selection.is_live(class) {
                continue;
            }
            if budget.is_spent(moves.selection)? {
                return Ok(());
            }
            if graph.rows(class).len() > 1 {
                for row in moves.random.rotated(graph.row_span(class)) {
                    moves.offer(row);
                    if budget.is_spent(moves.selection)? {
                        return Ok(());
                    }
                }
            }
            moves.evict(class);
        }
        Ok(())
    }
}
