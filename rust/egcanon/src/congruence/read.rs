//! Reads a closure's rows, parent lists and logs.

use super::Closure;
use super::node::DEAD;
use crate::ids::{Id, Leader, Row, Use};
use crate::memory::prefetch;

impl Closure {
    /// A row's operator, and the leaders of its children as of the last rewrite.
    #[inline]
    pub fn row(&self, row: Row) -> (u32, impl ExactSizeIterator<Item = Leader> + Clone) {
        let node = self.node(row);
        let child = move |position: usize| match node.is_wide() {
            true => self.wide[node.wide_slots().start + position].child.get(),
            false => node.children[position].get(),
        };
        (node.op.get(), (0..node.arity()).map(child))
    }

    /// Whether a row hasn't been dropped. Which of equal rows is dropped can depend on a race.
    #[inline]
    pub fn is_live(&self, row: Row) -> bool {
        self.node(row).state() != DEAD
    }

    /// The children of a row that has two. Any other has arbitrary numbers for those it lacks.
    #[inline]
    pub fn likely_children(&self, row: Row) -> [Leader; 2] {
        let [a, b] = &self.node(row).children;
        [a.get(), b.get()]
    }

    /// Whether a row is live and may have a child that `is_marked`, without a branch. A wide row
    /// always may. `is_marked` is also shown numbers that are no leaders.
    #[inline]
    pub fn may_have_child(&self, row: Row, is_marked: impl Fn(Leader) -> bool) -> bool {
        let [a, b] = self.likely_children(row);
        self.is_live(row) & (self.node(row).is_wide() | is_marked(a) | is_marked(b))
    }

    /// About how long a class's parent list is, up to 65,535.
    pub fn count_parents(&self, class: Leader) -> usize {
        self.node(class).use_count.load(std::sync::atomic::Ordering::Relaxed).into()
    }

    #[inline]
    pub fn prefetch_row(&self, row: impl Into<Row>) {
        prefetch(&self.nodes, row.into());
    }

    /// The rows that have this class as a child, dropped ones too, once for each use.
    pub fn parents(&self, class: Leader) -> impl Iterator<Item = Row> {
        let mut at = self.node(class).uses.get();
        std::iter::from_fn(move || {
            let (row, next) = if at == Use::NONE {
                return None;
            } else if at.is_narrow() {
                (at.row(), &self.node(at.row()).next[at.position()])
            } else {
                let slot = &self.wide[at.wide_slot()];
                (slot.row.get(), &slot.next)
            };
            at = next.get();
            Some(row)
        })
    }

    /// The listed rows that the next round will examine. Some may come twice.
    pub fn dirty_rows(&self) -> impl ExactSizeIterator<Item = Row> {
        self.dirty.items().iter().map(|entry| entry.get().row())
    }

    /// Each row that was dropped, with the row that it equalled, but for the first `skipped`.
    pub fn pairs_after(&self, skipped: usize) -> impl ExactSizeIterator<Item = [Row; 2]> {
        self.pairs.items().as_chunks::<2>().0[skipped..].iter().map(|[a, b]| [a.get(), b.get()])
    }
}
