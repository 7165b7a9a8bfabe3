//! The cost of every class's cheapest tree in a growing graph, read from its rows in place.
//!
//! Rows are made after their children, so one sweep in that order gets most classes right. A few
//! more follow while many classes still fall, and a priority queue settles the rest. Costs only
//! fall, and each is always that of some term, so the result doesn't depend on the rows' order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::growing::Priced;
use crate::error::poll;
use crate::ids::{DenseId, Id, Leader, Row};
use crate::support::short_list::ShortList;
use crate::tuning::{COST_SWEEPS, SWEEP_PREFETCH_ROWS, SWEPT_ROWS_PER_PARENT, WIDE_WORK_PER_ROW};
use crate::{Error, Result, Stop, memory};

/// A plain sum of fewer than 2³¹ floats errs by less than a quarter of this share.
pub(super) const ROUNDING: f64 = 1.0 / (1 << 20) as f64;

/// The rows that are picked out, and have what they need prefetched, at a time.
const BLOCK: usize = 128;

/// A bit for each class.
struct Marks(Vec<u64>);

impl Marks {
    fn new(bound: usize) -> Result<Self> {
        memory::zeroed(bound.div_ceil(64)).map(Self)
    }

    fn clear(&mut self) {
        self.0.fill(0);
    }

    #[inline]
    fn insert(&mut self, class: Leader) {
        self.0[class.index() / 64] |= 1 << (class.0 % 64);
    }

    #[inline]
    fn contains(&self, class: Leader) -> bool {
        self.0.get(class.index() / 64).is_some_and(|word| word >> (class.0 % 64) & 1 == 1)
    }

    fn iter(&self) -> impl Iterator<Item = Leader> {
        self.0.iter().zip(0..).flat_map(|(&word, index)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests
                .take_while(|&rest| rest != 0)
                .map(move |rest| Leader(64 * index + rest.trailing_zeros()))
        })
    }
}

pub(super) struct TreeCosts {
    by_leader: Vec<f64>,
    /// Clearly above every root's cost. Only the costs below it are exact.
    ceiling: f64,
}

impl TreeCosts {
    /// None if a root has no finite cost, or if rows are so wide that adding up their children
    /// again for each one that falls could be slow. No cost may be negative.
    pub fn of(graph: &Priced, roots: &[DenseId], stop: Stop) -> Result<Option<Self>> {
        let (bound, rows) = (graph.reach.row_bound(), graph.reach.num_rows());
        let by_leader = memory::filled(bound, f64::INFINITY)?;
        let mut costs = Self { by_leader, ceiling: f64::INFINITY };
        let (mut awake, mut fallen) = (Marks::new(bound)?, Marks::new(bound)?);
        if costs.sweep::<true>(graph, &mut awake, &mut fallen) > WIDE_WORK_PER_ROW * rows as u64 {
            return Ok(None);
        }
        for _ in 1..COST_SWEEPS {
            poll(stop)?;
            costs.lower_ceiling(roots);
            let parents: usize = costs.listed(&fallen).map(|c| graph.reach.count_parents(c)).sum();
            if parents * SWEPT_ROWS_PER_PARENT < bound {
                break;
            }
            awake.clear();
            costs.listed(&fallen).for_each(|class| awake.insert(class));
            fallen.clear();
            costs.sweep::<false>(graph, &mut awake, &mut fallen);
        }
        costs.settle(graph, &fallen)?;
        costs.lower_ceiling(roots);
        Ok(costs.ceiling.is_finite().then_some(costs))
    }

    /// The cost of the class's cheapest tree, or the ceiling if that is less.
    #[inline]
    pub fn get(&self, class: DenseId) -> f64 {
        self.by_leader[class.index()].min(self.ceiling)
    }

    fn lower_ceiling(&mut self, roots: &[DenseId]) {
        let dearest = roots.iter().map(|root| self.by_leader[root.index()]).fold(0.0, f64::max);
        self.ceiling = dearest * (1.0 + 4.0 * ROUNDING) + f64::MIN_POSITIVE;
    }

    /// Offers rows to their classes: all at first, and then those with a child that is `awake`.
    /// A class whose cost some parent may have missed becomes `fallen`. The first sweep returns
    /// the sum of the wide rows' squared arities.
    fn sweep<const IS_FIRST: bool>(
        &mut self,
        graph: &Priced,
        awake: &mut Marks,
        fallen: &mut Marks,
    ) -> u64 {
        let (reach, mut wide_work, mut buffer) = (graph.reach, 0u64, Vec::new());
        let mut rows = ShortList::<Row, BLOCK>::default();
        for start in (0..reach.row_bound()).step_by(BLOCK) {
            for row in (start..reach.row_bound().min(start + BLOCK)).map(Row::from_index) {
                rows.push_if(
                    reach.may_have_child(row, |child| IS_FIRST || awake.contains(child)),
                    row,
                );
            }
            let rows = rows.take();
            if reach.row_bound() > SWEEP_PREFETCH_ROWS {
                for &row in rows {
                    memory::prefetch(&self.by_leader, reach.likely_class(row));
                    reach
                        .likely_children(row)
                        .into_iter()
                        .for_each(|child| memory::prefetch(&self.by_leader, child));
                }
            }
            for &row in rows.iter().filter(|&&row| reach.is_usable(row)) {
                let (value, class) = (self.value(graph, row, &mut buffer), reach.class(row));
                let old = self.by_leader[class.index()];
                self.by_leader[class.index()] = if value < old { value } else { old };
                // A class's first cost is news only to the rows that have found it missing.
                if (value < old) & (value < self.ceiling) & (!IS_FIRST || old < f64::INFINITY) {
                    awake.insert(class);
                    fallen.insert(class);
                }
                if IS_FIRST {
                    let children = reach.row(row).1;
                    if children.len() > 2 {
                        wide_work = wide_work.saturating_add((children.len() as u64).pow(2));
                    }
                    if value == f64::INFINITY {
                        let is_missing = |child: &Leader| self.by_leader[child.index()] == value;
                        children.filter(is_missing).for_each(|child| fallen.insert(child));
                    }
                }
            }
        }
        wide_work
    }

    /// The cost of a row over its children's cheapest trees so far.
    #[inline(always)]
    fn value(&self, graph: &Priced, row: Row, buffer: &mut Vec<f64>) -> f64 {
        let (op, children) = graph.reach.row(row);
        let mut below = children.map(|child| self.by_leader[child.index()]);
        let sum = if below.len() <= 2 {
            below.next().unwrap_or(0.0) + below.next().unwrap_or(0.0)
        } else if !graph.reach.is_commutative(op) {
            below.sum()
        } else {
            // The stored order of commutative children can depend on a race, and rounding on it.
            buffer.clear();
            buffer.extend(below);
            buffer.sort_unstable_by(f64::total_cmp);
            buffer.iter().sum()
        };
        graph.cost(row, op) + sum
    }

    /// The marked classes that are cheap enough to matter.
    fn listed(&self, marks: &Marks) -> impl Iterator<Item = Leader> {
        marks.iter().filter(|class| self.by_leader[class.index()] < self.ceiling)
    }

    /// Passes fallen costs on to their parents, the lowest first, so that each is passed on once.
    fn settle(&mut self, graph: &Priced, fallen: &Marks) -> Result<()> {
        let entry = |value: f64, class: Leader| Reverse((value.abs().to_bits(), class));
        let (mut entries, mut buffer) = (Vec::new(), Vec::new());
        for class in self.listed(fallen) {
            memory::push(&mut entries, entry(self.by_leader[class.index()], class))?;
        }
        let mut queue = BinaryHeap::from(entries);
        while let Some(popped @ Reverse((_, child))) = queue.pop() {
            if popped != entry(self.by_leader[child.index()], child) {
                continue;
            }
            for row in graph.reach.parents(child).filter(|&row| graph.reach.is_usable(row)) {
                let (value, class) = (self.value(graph, row, &mut buffer), graph.reach.class(row));
                if value < self.by_leader[class.index()].min(self.ceiling) {
                    self.by_leader[class.index()] = value;
                    queue.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
                    queue.push(entry(value, class));
                }
            }
        }
        Ok(())
    }
}
