//! The trees that are least by a function of the caller's, whose values need only be ordered.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::choice::Choice;
use super::lists::Lists;
use super::part::Part;
use crate::error::{poll, refuse};
use crate::ids::{ClassId, DenseId, Id, OpId, Row};
use crate::tuning::MEASURE_ROUNDS;
use crate::{Error, Result, Stop, memory};

/// A row that is to be measured.
#[derive(Clone, Copy, Debug)]
pub struct Node<'a, V> {
    /// Its operator.
    pub op: OpId,
    /// Its class.
    pub class: ClassId,
    /// Its children.
    pub children: &'a [ClassId],
    /// The measure of a tree of each child.
    pub values: &'a [V],
}

/// The least tree of each root. Every root must have a term.
///
/// Classes are settled from the leaves up, the least first. If no tree measures less than its
/// subtrees, that measures each row once and is all. Otherwise a settled class can fall, and its
/// parents are measured again in rounds.
pub(super) fn least<V: Ord + Clone>(
    part: &Part,
    measure: impl FnMut(Node<V>) -> Result<V>,
    stop: Stop,
) -> Result<Choice> {
    let classes = part.graph.num_classes();
    let mut search = Search {
        part,
        measure,
        best: memory::filled(classes, None)?,
        trees: Vec::new(),
        subtrees: Lists::with_capacity(classes)?,
        children: Vec::new(),
        values: Vec::new(),
    };
    let parents = part.graph.parents()?;
    let mut fallen = search.settle(&parents, stop)?;
    for round in 1.. {
        if fallen.is_empty() {
            break;
        }
        if round % MEASURE_ROUNDS == 0
            && let Some(class) = search.on_cycle(&fallen)?
        {
            let ClassId(id) = part.labels.ids[class.index()];
            refuse!(
                "the measure of class {id} still falls after {round} rounds, as it goes round a \
                 cycle, so no tree seems to be least"
            );
        }
        poll(stop)?;
        fallen = search.measure_again(&parents, &fallen)?;
    }
    search.choice()
}

struct Search<'a, V, F> {
    part: &'a Part,
    measure: F,
    /// Each class's least value so far, and the tree that has it.
    best: Vec<Option<(V, u32)>>,
    /// The top row of each tree that was ever its class's least.
    trees: Vec<Row>,
    subtrees: Lists<u32>,
    children: Vec<ClassId>,
    values: Vec<V>,
}

impl<V: Ord + Clone, F: FnMut(Node<V>) -> Result<V>> Search<'_, V, F> {
    /// Measures each row once its children are settled. Returns the classes that fell after that.
    fn settle(&mut self, parents: &Lists<Row>, stop: Stop) -> Result<Vec<DenseId>> {
        let graph = &self.part.graph;
        let mut waiting = memory::collected(graph.row_ids().map(|row| graph.children(row).len()))?;
        let mut ready: Vec<Row> = graph.row_ids().filter(|row| waiting[row.index()] == 0).collect();
        let mut is_settled = memory::filled(graph.num_classes(), false)?;
        let (mut queue, mut fallen) = (BinaryHeap::new(), Vec::new());
        loop {
            for row in ready.drain(..) {
                match (self.offer(row)?, graph.class(row)) {
                    (None, _) => {}
                    (Some(_), class) if is_settled[class.index()] => {
                        memory::push(&mut fallen, class)?
                    }
                    (Some(value), class) => {
                        queue.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
                        queue.push(Reverse((value, class)));
                    }
                }
            }
            let Some(Reverse((_, class))) = queue.pop() else { return Ok(fallen) };
            if !std::mem::replace(&mut is_settled[class.index()], true) {
                poll(stop)?;
                for &row in parents.get(class) {
                    waiting[row.index()] -= 1;
                    if waiting[row.index()] == 0 {
                        memory::push(&mut ready, row)?;
                    }
                }
            }
        }
    }

    /// Measures the parents of these classes, and returns the classes that fell by that.
    fn measure_again(&mut self, parents: &Lists<Row>, fallen: &[DenseId]) -> Result<Vec<DenseId>> {
        let mut classes = memory::copied(fallen)?;
        classes.sort_unstable();
        classes.dedup();
        let mut rows: Vec<Row> = classes.drain(..).flat_map(|c| parents.get(c)).copied().collect();
        rows.sort_unstable();
        rows.dedup();
        for row in rows {
            if self.offer(row)?.is_some() {
                memory::push(&mut classes, self.part.graph.class(row))?;
            }
        }
        Ok(classes)
    }

    /// Measures a row over its children's least trees, and returns its value if its class fell.
    fn offer(&mut self, row: Row) -> Result<Option<V>> {
        let (part, graph, class) = (self.part, &self.part.graph, self.part.graph.class(row));
        let below =
            graph.children(row).iter().filter_map(|child| self.best[child.index()].as_ref());
        self.values.clear();
        self.values.extend(below.clone().map(|(value, _)| value.clone()));
        if self.values.len() < graph.children(row).len() {
            return Ok(None);
        }
        part.list_children(row, &mut self.children)?;
        let value = (self.measure)(Node {
            op: part.op(row),
            class: part.labels.ids[class.index()],
            children: &self.children,
            values: &self.values,
        })?;
        if self.best[class.index()].as_ref().is_some_and(|(least, _)| value >= *least) {
            return Ok(None);
        }
        memory::reserve(&mut self.subtrees.items, self.values.len())?;
        self.subtrees.items.extend(below.map(|&(_, tree)| tree));
        self.subtrees.close()?;
        self.best[class.index()] = Some((value.clone(), self.trees.len() as u32));
        memory::push(&mut self.trees, row)?;
        Ok(Some(value))
    }

    fn tree_of(&self, class: DenseId) -> Option<u32> {
        self.best[class.index()].as_ref().map(|&(_, tree)| tree)
    }

    /// One of `fallen` that owes its fall to its own earlier tree, if the last one's subtrees
    /// show that. Without one, the rounds are only passing a fall along a chain of classes.
    fn on_cycle(&self, fallen: &[DenseId]) -> Result<Option<DenseId>> {
        let graph = &self.part.graph;
        let mut visits = memory::filled(graph.num_classes(), 0)?;
        // The newest subtree is the one whose fall made a tree new.
        let newest = |&tree: &u32| self.subtrees.get(tree).iter().copied().max();
        let start = fallen.last().and_then(|&class| self.tree_of(class));
        let classes =
            std::iter::successors(start, newest).map(|t| graph.class(self.trees[t.index()]));
        Ok(classes.into_iter().find(|class| {
            visits[class.index()] += 1;
            visits[class.index()] > MEASURE_ROUNDS / 2
        }))
    }

    /// The roots' least trees, with one row for each class unless that would close a cycle.
    fn choice(&self) -> Result<Choice> {
        let graph = &self.part.graph;
        let tops = graph.class_ids().filter_map(|class| self.tree_of(class));
        let choice = match graph.needed_rows(tops.map(|tree| self.trees[tree.index()])) {
            Err(Error::Input(_)) => {
                let roots = graph.asked_roots().iter().filter_map(|&root| self.tree_of(root));
                Choice::unfolded(graph, &roots.collect::<Vec<_>>(), |tree, below| {
                    below.extend(self.subtrees.get(tree));
                    self.trees[tree.index()]
                })?
            }
            rows => Choice::of(graph, &rows?)?,
        };
        Ok(choice.proved(true))
    }
}
