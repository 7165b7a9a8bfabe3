//! The part of an e-graph that its roots can reach, renumbered and grouped by class.

use std::ops::Range;

use bytemuck::cast_slice;

use super::lists::{Lists, span};
use super::numbers::Numbers;
use crate::error::refuse;
use crate::ids::{DenseId, Id, Row};
use crate::{Result, memory};

/// An extraction problem. Classes and rows are numbered from 0, and a class's rows are adjacent.
pub struct Graph {
    roots: Vec<DenseId>,
    /// The roots as they were asked for, repeats included.
    asked: Vec<DenseId>,
    row_offsets: Vec<u32>,
    classes: Vec<DenseId>,
    children: Lists<DenseId>,
    costs: Vec<f64>,
    origins: Vec<Row>,
    /// For each class, its number in the source.
    sources: Vec<DenseId>,
}

/// Takes the rows of one class at a time, and numbers classes as they are first mentioned.
pub(super) struct Builder {
    graph: Graph,
    numbers: Numbers,
}

impl Builder {
    /// Starts from `roots`, in a source whose class ids are below `bound`. The distinct roots
    /// become the first classes, in order.
    pub fn new(bound: usize, roots: &[DenseId]) -> Result<Self> {
        let graph = Graph {
            roots: Vec::new(),
            asked: memory::with_capacity(roots.len())?,
            row_offsets: memory::with_capacity(FIRST_CAPACITY)?,
            classes: memory::with_capacity(FIRST_CAPACITY)?,
            children: Lists::with_capacity(FIRST_CAPACITY)?,
            costs: memory::with_capacity(FIRST_CAPACITY)?,
            origins: memory::with_capacity(FIRST_CAPACITY)?,
            sources: memory::with_capacity(FIRST_CAPACITY)?,
        };
        let mut builder = Self { graph, numbers: Numbers::new(bound)? };
        builder.graph.row_offsets.push(0);
        for &root in roots {
            let root = builder.mention(root)?;
            builder.graph.asked.push(root);
        }
        builder.graph.roots =
            memory::collected((0..builder.graph.sources.len()).map(DenseId::from_index))?;
        Ok(builder)
    }

    /// The number of a class of the source, which is described in its turn.
    #[inline]
    pub fn mention(&mut self, class: DenseId) -> Result<DenseId> {
        if let Some(number) = self.numbers.get(class) {
            return Ok(number);
        }
        let number = DenseId::from_index(self.graph.sources.len());
        memory::push(&mut self.graph.sources, class)?;
        self.numbers.insert(class, number)?;
        Ok(number)
    }

    /// The number of a class of the source, if it has been mentioned.
    #[inline]
    pub fn number(&self, class: DenseId) -> Option<DenseId> {
        self.numbers.get(class)
    }

    /// The graph so far. The class being described is number `num_classes()`.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Adds a row to the class being described. `children` are in the source's numbering.
    #[inline]
    pub fn row(&mut self, origin: Row, cost: f64, children: &[DenseId]) -> Result<()> {
        for &child in children {
            let child = self.mention(child)?;
            memory::push(&mut self.graph.children.items, child)?;
        }
        let graph = &mut self.graph;
        graph.children.close()?;
        memory::push(&mut graph.classes, DenseId::from_index(graph.row_offsets.len() - 1))?;
        memory::push(&mut graph.costs, cost)?;
        memory::push(&mut graph.origins, origin)
    }

    /// Asks `describe` once for the rows of each class that is mentioned, breadth first.
    pub fn finish(
        mut self,
        mut describe: impl FnMut(DenseId, &mut Self) -> Result<()>,
    ) -> Result<Graph> {
        while let Some(&class) = self.graph.sources.get(self.graph.num_classes()) {
            describe(class, &mut self)?;
            let end = self.graph.num_rows() as u32;
            memory::push(&mut self.graph.row_offsets, end)?;
        }
        Ok(self.graph)
    }
}

/// Room for a small term, so that its columns are allocated once.
const FIRST_CAPACITY: usize = 64;

impl Graph {
    /// Builds what `roots` reach, as a [`Builder`] does.
    pub(super) fn reachable(
        bound: usize,
        roots: &[DenseId],
        describe: impl FnMut(DenseId, &mut Builder) -> Result<()>,
    ) -> Result<Self> {
        Builder::new(bound, roots)?.finish(describe)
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

    /// The roots as they were asked for, repeats included.
    pub(super) fn asked_roots(&self) -> &[DenseId] {
        &self.asked
    }

    /// The class that this one stands for in the source.
    pub(super) fn source(&self, class: DenseId) -> DenseId {
        self.sources[class.index()]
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

    /// Makes each row stand for itself, and returns what they stood for.
    pub(super) fn take_origins(&mut self) -> Result<Vec<Row>> {
        let own = memory::collected(self.row_ids())?;
        Ok(std::mem::replace(&mut self.origins, own))
    }

    pub(super) fn set_cost(&mut self, row: Row, cost: f64) {
        self.costs[row.index()] = cost;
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
        chosen
            .filter(|&row| row != Row::NONE)
            .for_each(|row| choice[self.class(row).index()] = row);
        let mut done = memory::filled(self.num_classes(), false)?;
        let mut order = memory::with_capacity(FIRST_CAPACITY)?;
        let mut path = memory::with_capacity(FIRST_CAPACITY)?;
        path.push((Row::NONE, self.roots.iter()));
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
