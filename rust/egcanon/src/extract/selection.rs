//! One term under local change, with its DAG cost kept by reference counts.

use super::graph::Graph;
use super::tree::Forest;
use crate::ids::{DenseId, Id, Row};
use crate::tuning::SCANNED_PER_STEP;
use crate::{Result, memory};

/// A row for every class that has a term, with no cycle among them. The classes that the roots reach are *live*.
///
/// A class that isn't live keeps a row too: the one that it would come in with.
pub(super) struct Selection<'a> {
    graph: &'a Graph,
    component: &'a [u32],
    choice: Vec<Row>,
    references: Vec<u32>,
    /// No class is lower than a chosen child in its component, so no cycle search looks lower
    /// than its target.
    heights: Vec<u32>,
    /// The number of the latest cycle search that visited each class.
    visited: Vec<u64>,
    searches: u64,
    /// Scratch. It holds a class at most once, so it never outgrows its capacity.
    stack: Vec<DenseId>,
    /// The classes that the latest switch made live.
    entered: Vec<DenseId>,
    /// Steps taken, which stand in for time so that results repeat.
    pub work: u64,
}

impl<'a> Selection<'a> {
    pub fn new(graph: &'a Graph, component: &'a [u32], choice: Vec<Row>) -> Result<Self> {
        let classes = graph.num_classes();
        let mut selection = Self {
            graph,
            component,
            choice: Vec::new(),
            references: memory::filled(classes, 0)?,
            heights: memory::filled(classes, 0)?,
            visited: memory::filled(classes, 0)?,
            searches: 0,
            stack: memory::with_capacity(classes)?,
            entered: memory::with_capacity(classes)?,
            work: 0,
        };
        selection.restore(choice);
        Ok(selection)
    }

    /// Starts over from another acyclic choice.
    pub fn restore(&mut self, choice: Vec<Row>) {
        self.choice = choice;
        self.references.fill(0);
        self.heights.fill(0);
        self.acquire(self.graph.root_classes());
    }

    /// Starts over from a forest, whose order gives heights that make cycle searches short.
    pub fn adopt(&mut self, forest: Forest<f64>) {
        self.restore(forest.choice);
        for class in forest.order {
            let children = self.graph.children(self.row(class)).iter();
            let height = children.map(|&child| self.heights[child.index()] + 1).max();
            self.heights[class.index()] = height.unwrap_or(0);
        }
    }

    pub fn choice(&self) -> &[Row] {
        &self.choice
    }

    pub fn row(&self, class: DenseId) -> Row {
        self.choice[class.index()]
    }

    /// How many live rows have `class` as a child, plus one if it is a root.
    pub fn references(&self, class: DenseId) -> u32 {
        self.references[class.index()]
    }

    pub fn is_live(&self, class: DenseId) -> bool {
        self.references(class) > 0
    }

    pub fn entered(&self) -> &[DenseId] {
        &self.entered
    }

    /// The DAG cost, summed afresh.
    pub fn cost(&self) -> f64 {
        let live = self.graph.class_ids().filter(|&class| self.is_live(class));
        live.map(|class| self.graph.cost(self.row(class))).sum()
    }

    /// Counts a quick look through a row's children, which only a wide row makes slow.
    pub fn charge_scan(&mut self, row: Row) {
        self.work += (self.graph.children(row).len() / SCANNED_PER_STEP) as u64;
    }

    /// Whether choosing `row` would leave its class no term: if a child has none, or if the class
    /// would reach itself.
    pub fn breaks_term(&mut self, row: Row) -> bool {
        let target = self.graph.class(row);
        let (component, height) = (self.component[target.index()], self.heights[target.index()]);
        let mut children = self.graph.children(row);
        if children.iter().any(|&child| self.row(child) == Row::NONE) {
            self.charge_scan(row);
            return true;
        }
        self.searches += 1;
        self.stack.clear();
        loop {
            self.work += 1 + children.len() as u64;
            for &child in children {
                let at = child.index();
                if child == target {
                    return true;
                }
                let may_lead_back = self.component[at] == component && self.heights[at] >= height;
                if may_lead_back && self.visited[at] != self.searches {
                    self.visited[at] = self.searches;
                    self.stack.push(child);
                }
            }
            let Some(class) = self.stack.pop() else { return false };
            children = self.graph.children(self.row(class));
        }
    }

    /// Chooses `row`, which must close no cycle, and returns the change in DAG cost.
    pub fn switch(&mut self, row: Row) -> f64 {
        let (graph, class) = (self.graph, self.graph.class(row));
        let old = std::mem::replace(&mut self.choice[class.index()], row);
        self.lower_below(class);
        if !self.is_live(class) {
            self.entered.clear();
            return 0.0;
        }
        // In this order, what both rows need stays live throughout.
        let gained = graph.cost(row) + self.acquire(graph.children(row));
        gained - (graph.cost(old) + self.release(graph.children(old)))
    }

    /// Brings what `class` now reaches on its own cycles down to its height.
    fn lower_below(&mut self, class: DenseId) {
        let (component, height) = (self.component[class.index()], self.heights[class.index()]);
        self.stack.clear();
        self.stack.push(class);
        while let Some(parent) = self.stack.pop() {
            self.charge_scan(self.row(parent));
            for &child in self.graph.children(self.row(parent)) {
                let at = child.index();
                if self.component[at] == component && self.heights[at] > height {
                    self.heights[at] = height;
                    self.stack.push(child);
                    self.work += 1;
                }
            }
        }
    }

    /// Adds a reference to each of `classes`, and returns the cost of all that becomes live.
    fn acquire(&mut self, mut classes: &'a [DenseId]) -> f64 {
        self.entered.clear();
        let (mut cost, mut next) = (0.0, 0);
        loop {
            self.work += 1 + classes.len() as u64;
            for &class in classes {
                self.references[class.index()] += 1;
                if self.references[class.index()] == 1 {
                    self.entered.push(class);
                }
            }
            let Some(&class) = self.entered.get(next) else { return cost };
            next += 1;
            cost += self.graph.cost(self.row(class));
            classes = self.graph.children(self.row(class));
        }
    }

    /// The reverse of `acquire`.
    fn release(&mut self, mut classes: &'a [DenseId]) -> f64 {
        self.stack.clear();
        let mut cost = 0.0;
        loop {
            self.work += 1 + classes.len() as u64;
            for &class in classes {
                self.references[class.index()] -= 1;
                if self.references[class.index()] == 0 {
                    self.stack.push(class);
                }
            }
            let Some(class) = self.stack.pop() else { return cost };
            cost += self.graph.cost(self.row(class));
            classes = self.graph.children(self.row(class));
        }
    }
}
