//! The part of an e-graph that its roots can reach, renumbered and grouped by class.

use std::ops::Range;

use super::lists::{Lists, NONE, id, span};
use crate::error::refuse;
use crate::{Result, memory};

/// An extraction problem. Classes and rows are numbered from 0, and a class's rows are adjacent.
pub struct Graph {
    roots: Vec<u32>,
    row_offsets: Vec<u32>,
    classes: Vec<u32>,
    children: Lists,
    costs: Vec<f64>,
    origins: Vec<u32>,
}

/// Takes the rows of one class at a time, and numbers classes as they are first mentioned.
pub(super) struct Builder {
    graph: Graph,
    numbers: Vec<u32>,
    found: Vec<u32>,
}

impl Builder {
    fn number(&mut self, class: u32) -> Result<u32> {
        if self.numbers[class as usize] == NONE {
            self.numbers[class as usize] = id(self.found.len());
            memory::push(&mut self.found, class)?;
        }
        Ok(self.numbers[class as usize])
    }

    /// Adds a row to the class being described. `children` are in the source's numbering.
    pub fn row(&mut self, origin: u32, cost: f64, children: &[u32]) -> Result<()> {
        for &child in children {
            let child = self.number(child)?;
            memory::push(&mut self.graph.children.items, child)?;
        }
        let graph = &mut self.graph;
        graph.children.close()?;
        memory::push(&mut graph.classes, id(graph.row_offsets.len() - 1))?;
        memory::push(&mut graph.costs, cost)?;
        memory::push(&mut graph.origins, origin)
    }
}

impl Graph {
    /// Builds what `roots` reach in a source whose class ids are below `bound`.
    ///
    /// `describe` is asked once for the rows of each class that is reached. The distinct roots
    /// become the first classes, in order.
    pub(super) fn reachable(
        bound: usize,
        roots: &[u32],
        mut describe: impl FnMut(u32, &mut Builder) -> Result<()>,
    ) -> Result<Self> {
        let graph = Self {
            roots: Vec::new(),
            row_offsets: vec![0],
            classes: Vec::new(),
            children: Lists::new(),
            costs: Vec::new(),
            origins: Vec::new(),
        };
        let numbers = memory::filled(bound, NONE)?;
        let mut builder = Builder { graph, numbers, found: Vec::new() };
        for &root in roots {
            if builder.numbers[root as usize] == NONE {
                let root = builder.number(root)?;
                memory::push(&mut builder.graph.roots, root)?;
            }
        }
        while let Some(&class) = builder.found.get(builder.graph.num_classes()) {
            describe(class, &mut builder)?;
            let end = id(builder.graph.num_rows());
            memory::push(&mut builder.graph.row_offsets, end)?;
        }
        Ok(builder.graph)
    }

    /// The classes that a term must cover. They are `0..roots().len()`.
    pub fn roots(&self) -> &[u32] {
        &self.roots
    }

    /// The class of each row, in rising order.
    pub fn classes(&self) -> &[u32] {
        &self.classes
    }

    /// The cost of each row.
    pub fn costs(&self) -> &[f64] {
        &self.costs
    }

    /// Every row's children, as offsets and values.
    pub fn child_lists(&self) -> (&[u32], &[u32]) {
        (&self.children.offsets, &self.children.items)
    }

    pub(super) fn num_classes(&self) -> usize {
        self.row_offsets.len() - 1
    }

    pub(super) fn num_rows(&self) -> usize {
        self.costs.len()
    }

    /// Whether no class has a second row, given that each has a first.
    pub(super) fn is_choiceless(&self) -> bool {
        self.num_rows() == self.num_classes()
    }

    /// Rows plus child slots: the work of one pass.
    pub(super) fn size(&self) -> u64 {
        (self.num_rows() + self.children.items.len()) as u64
    }

    pub(super) fn class_ids(&self) -> Range<u32> {
        0..id(self.num_classes())
    }

    pub(super) fn row_ids(&self) -> Range<u32> {
        0..id(self.num_rows())
    }

    pub(super) fn rows(&self, class: u32) -> Range<u32> {
        span(&self.row_offsets, class)
    }

    pub(super) fn class(&self, row: u32) -> u32 {
        self.classes[row as usize]
    }

    pub(super) fn cost(&self, row: u32) -> f64 {
        self.costs[row as usize]
    }

    /// The row that this one stands for in the source.
    pub(super) fn origin(&self, row: u32) -> u32 {
        self.origins[row as usize]
    }

    pub(super) fn children(&self, row: u32) -> &[u32] {
        self.children.get(row)
    }

    /// The children of all of a class's rows.
    pub(super) fn successors(&self, class: u32) -> &[u32] {
        let (rows, offsets) = (self.rows(class), &self.children.offsets);
        let (start, end) = (offsets[rows.start as usize], offsets[rows.end as usize]);
        &self.children.items[start as usize..end as usize]
    }

    /// For each class, the rows that have it as a child, once for each mention.
    pub(super) fn users(&self) -> Result<Lists> {
        let mentions = |row| self.children(row).iter().map(move |&child| (child, row));
        Lists::grouped(self.num_classes(), self.row_ids().flat_map(mentions))
    }

    /// Those of `chosen` that the roots need, children first.
    pub(super) fn needed_rows(&self, chosen: impl Iterator<Item = u32>) -> Result<Vec<u32>> {
        // A class gives its row up on entry, so that a cycle looks like a missing row.
        let mut choice = memory::filled(self.num_classes(), NONE)?;
        chosen.for_each(|row| choice[self.class(row) as usize] = row);
        let mut done = memory::filled(self.num_classes(), false)?;
        let (mut order, mut path) = (Vec::new(), vec![(NONE, self.roots.iter())]);
        while let Some((row, pending)) = path.last_mut() {
            if let Some(&class) = pending.find(|&&class| !done[class as usize]) {
                let row = std::mem::replace(&mut choice[class as usize], NONE);
                if row == NONE {
                    refuse!("the chosen rows form a cycle or lack a class");
                }
                memory::push(&mut path, (row, self.children(row).iter()))?;
                continue;
            }
            if *row != NONE {
                done[self.class(*row) as usize] = true;
                memory::push(&mut order, *row)?;
            }
            path.pop();
        }
        Ok(order)
    }
}
