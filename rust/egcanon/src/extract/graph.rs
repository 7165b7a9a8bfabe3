//! The part of an e-graph that its roots can reach, renumbered and grouped by class.

use std::ops::Range;

use bytemuck::cast_slice;

use super::lists::{Lists, span};
use crate::error::refuse;
use crate::ids::{DenseId, Id, Row};
use crate::{Result, memory};

/// An extraction problem. Classes and rows are numbered from 0, and a class's rows are adjacent.
pub struct Graph {
    roots: Vec<DenseId>,
    row_offsets: Vec<u32>,
    classes: Vec<DenseId>,
    children: Lists<DenseId>,
    costs: Vec<f64>,
    origins: Vec<Row>,
}

/// Takes the rows of one class at a time, and numbers classes as they are first mentioned.
pub(super) struct Builder {
    graph: Graph,
    numbers: Vec<DenseId>,
    found: Vec<DenseId>,
}

impl Builder {
    fn number(&mut self, class: DenseId) -> Result<DenseId> {
        if self.numbers[class.index()] == DenseId::NONE {
            self.numbers[class.index()] = DenseId::from_index(self.found.len());
            memory::push(&mut self.found, class)?;
        }
        Ok(self.numbers[class.index()])
    }

    /// Adds a row to the class being described. `children` are in the source's numbering.
    pub fn row(&mut self, origin: Row, cost: f64, children: &[DenseId]) -> Result<()> {
        for &child in children {
            let child = self.number(child)?;
            memory::push(&mut self.graph.children.items, child)?;
        }
        let graph = &mut self.graph;
        graph.children.close()?;
        memory::push(&mut graph.classes, DenseId::from_index(graph.row_offsets.len() - 1))?;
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
        roots: &[DenseId],
        mut describe: impl FnMut(DenseId, &mut Builder) -> Result<()>,
    ) -> Result<Self> {
        let graph = Self {
            roots: Vec::new(),
            row_offsets: vec![0],
            classes: Vec::new(),
            children: Lists::new(),
            costs: Vec::new(),
            origins: Vec::new(),
        };
        let numbers = memory::filled(bound, DenseId::NONE)?;
        let mut builder = Builder { graph, numbers, found: Vec::new() };
        for &root in roots {
            if builder.numbers[root.index()] == DenseId::NONE {
                let root = builder.number(root)?;
                memory::push(&mut builder.graph.roots, root)?;
            }
        }
        while let Some(&class) = builder.found.get(builder.graph.num_classes()) {
            describe(class, &mut builder)?;
            let end = builder.graph.num_rows() as u32;
            memory::push(&mut builder.graph.row_offsets, end)?;
        }
        Ok(builder.graph)
    }

    /// The classes that a term must cover. They are `0..roots().len()`.
    pub fn roots(&self) -> &[u32] {
        cast_slice(&self.roots)
    }

    /// The class of each row, in rising order.
    pub fn classes(&self) -> &[u32] {
        cast_slice(&self.classes)
    }

    /// The cost of each row.
    pub fn costs(&self) -> &[f64] {
        &self.costs
    }

    /// Every row's children, as offsets and values.
    pub fn child_lists(&self) -> (&[u32], &[u32]) {
        (&self.children.offsets, cast_slice(&self.children.items))
    }

    pub(super) fn root_classes(&self) -> &[DenseId] {
        &self.roots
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

    pub(super) fn class_ids(&self) -> impl ExactSizeIterator<Item = DenseId> + Clone + use<> {
        (0..self.num_classes()).map(DenseId::from_index)
    }

    pub(super) fn row_ids(&self) -> impl ExactSizeIterator<Item = Row> + Clone + use<> {
        (0..self.num_rows()).map(Row::from_index)
    }

    pub(super) fn rows(
        &self,
        class: DenseId,
    ) -> impl ExactSizeIterator<Item = Row> + Clone + use<> {
        self.row_span(class).map(Row::from_index)
    }

    pub(super) fn row_span(&self, class: DenseId) -> Range<usize> {
        span(&self.row_offsets, class)
    }

    pub(super) fn class(&self, row: Row) -> DenseId {
        self.classes[row.index()]
    }

    pub(super) fn cost(&self, row: Row) -> f64 {
        self.costs[row.index()]
    }

    /// The row that this one stands for in the source.
    pub(super) fn origin(&self, row: Row) -> Row {
        self.origins[row.index()]
    }

    pub(super) fn children(&self, row: Row) -> &[DenseId] {
        self.children.get(row)
    }

    /// The children of all of a class's rows.
    pub(super) fn successors(&self, class: DenseId) -> &[DenseId] {
        let (rows, offsets) = (self.row_span(class), &self.children.offsets);
        let (start, end) = (offsets[rows.start], offsets[rows.end]);
        &self.children.items[start.index()..end as usize]
    }

    /// Parent lists: for each class, the rows that have it as a child, once for each mention.
    pub(super) fn parents(&self) -> Result<Lists<Row>> {
        let mentions = |row| self.children(row).iter().map(move |&child| (child, row));
        Lists::grouped(self.num_classes(), self.row_ids().flat_map(mentions))
    }

    /// Those of `chosen` that the roots need, children first.
    pub(super) fn needed_rows(&self, chosen: impl Iterator<Item = Row>) -> Result<Vec<Row>> {
        // A class gives its row up on entry, so that a cycle looks like a missing row.
        let mut choice = memory::filled(self.num_classes(), Row::NONE)?;
        chosen.for_each(|row| choice[self.class(row).index()] = row);
        let mut done = memory::filled(self.num_classes(), false)?;
        let (mut order, mut path) = (Vec::new(), vec![(Row::NONE, self.roots.iter())]);
        while let Some((row, pending)) = path.last_mut() {
            if let Some(&class) = pending.find(|&&class| !done[class.index()]) {
                let row = std::mem::replace(&mut choice[class.index()], Row::NONE);
                if row == Row::NONE {
                    refuse!("the chosen rows form a cycle or lack a class");
                }
                memory::push(&mut path, (row, self.children(row).iter()))?;
                continue;
            }
            if *row != Row::NONE {
                done[self.class(*row).index()] = true;
                memory::push(&mut order, *row)?;
            }
            path.pop();
        }
        Ok(order)
    }
}
