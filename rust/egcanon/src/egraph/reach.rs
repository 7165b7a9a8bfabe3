//! Reads a rebuilt graph's rows in place, by class or in order, for extraction.

use super::EGraph;
pub(crate) use super::costs::is_fraction;
use crate::congruence::Closure;
use crate::ids::{ClassId, Id, Leader, OpId, Row};
use crate::{Result, Stop, Value, memory};

/// Which of each set of equal rows came first. The one that was kept can depend on a race, and
/// the first can't. It is brought up to date at the cost of the rows that were dropped since.
#[derive(Default)]
pub(super) struct FirstRows {
    /// For each live row, how far before it its first equal is. Rows past the end are the first.
    distances: Vec<u32>,
    /// A bit for each row that has an earlier equal.
    repeats: Vec<u64>,
    /// For each word of `repeats`, the bits in those before it.
    repeats_before: Vec<u32>,
    pairs_seen: usize,
}

impl FirstRows {
    fn update(&mut self, closure: &Closure) -> Result<()> {
        let pairs = closure.pairs_after(self.pairs_seen);
        if pairs.len() == 0 {
            return Ok(());
        }
        let (rows, words) = (closure.num_rows(), closure.num_rows().div_ceil(64));
        lengthen(&mut self.distances, rows)?;
        lengthen(&mut self.repeats, words)?;
        lengthen(&mut self.repeats_before, words + 1)?;
        self.pairs_seen += pairs.len();
        for [dropped, kept] in pairs {
            let (a, b) = (self.first(dropped).0, self.first(kept).0);
            self.distances[kept.index()] = kept.0 - a.min(b);
            self.repeats[a.max(b).index() / 64] |= 1 << (a.max(b) % 64);
        }
        for (word, bits) in self.repeats.iter().enumerate() {
            self.repeats_before[word + 1] = self.repeats_before[word] + bits.count_ones();
        }
        Ok(())
    }

    #[inline]
    fn first(&self, row: Row) -> Row {
        Row(row.0 - self.distances.get(row.index()).unwrap_or(&0))
    }

    /// The place of a first row among the first rows.
    fn place(&self, first: Row) -> u32 {
        let word = (first.index() / 64).min(self.repeats.len());
        let in_word = self.repeats.get(word).map_or(0, |bits| bits & ((1 << (first.0 % 64)) - 1));
        first.0 - self.repeats_before.get(word).unwrap_or(&0) - in_word.count_ones()
    }
}

fn lengthen<T: Copy + Default>(items: &mut Vec<T>, len: usize) -> Result<()> {
    memory::reserve(items, len - items.len())?;
    items.resize(len, T::default());
    Ok(())
}

/// A rebuilt graph, in which a class goes by its leader.
#[derive(Clone, Copy)]
pub(crate) struct Reach<'a> {
    graph: &'a EGraph,
    members: &'a [Row],
}

impl EGraph {
    /// Rebuilds. The first call reads every row, and later ones what has changed, until the
    /// dropped rows are next reclaimed.
    pub(crate) fn reach(&mut self, stop: Stop) -> Result<Reach<'_>> {
        self.rebuild(stop)?;
        self.costs.pass_to_survivors(&self.closure)?;
        self.first_rows.update(&self.closure)?;
        if self.classes.members.is_none() {
            self.classes.members = Some(self.member_rings()?);
        }
        Ok(Reach { graph: self, members: self.classes.members.as_deref().unwrap_or_default() })
    }
}

impl<'a> Reach<'a> {
    /// The rows that no rebuild has dropped.
    pub fn num_rows(self) -> usize {
        self.graph.num_rows()
    }

    /// Every row and leader is below this.
    pub fn row_bound(self) -> usize {
        self.graph.closure.num_rows()
    }

    pub fn leader(self, id: ClassId) -> Option<Leader> {
        self.graph.leader(id)
    }

    #[inline]
    pub fn id(self, class: Leader) -> ClassId {
        self.graph.id_of(class)
    }

    /// Whether a row is neither dropped nor subsumed.
    #[inline]
    pub fn is_usable(self, row: Row) -> bool {
        self.graph.closure.is_live(row) && !self.graph.is_subsumed(row)
    }

    /// False for a dropped row, and for most that have no child that `is_marked`.
    #[inline]
    pub fn may_have_child(self, row: Row, is_marked: impl Fn(Leader) -> bool) -> bool {
        self.graph.closure.may_have_child(row, is_marked)
    }

    /// A row of this one's class that is usually its leader. What tells is prefetched.
    #[inline]
    pub fn likely_class(self, row: Row) -> Leader {
        self.graph.likely_leader(row)
    }

    /// For prefetching: the children of a row that has two, and otherwise arbitrary numbers.
    #[inline]
    pub fn likely_children(self, row: Row) -> [Leader; 2] {
        self.graph.closure.likely_children(row)
    }

    /// About how many [`parents`](Self::parents) a class has, or fewer for a great many.
    pub fn count_parents(self, class: Leader) -> usize {
        self.graph.closure.count_parents(class)
    }

    /// A class's rows, unusable ones too, in an order that can depend on a race.
    #[inline]
    pub fn members(self, class: Leader) -> impl Iterator<Item = Row> {
        let next = move |row: &Row| Some(self.members[row.index()]).filter(|&r| r != class.row());
        std::iter::successors(Some(class.row()), next)
    }

    /// The rows that have this class as a child, unusable ones too, once for each use.
    pub fn parents(self, class: Leader) -> impl Iterator<Item = Row> {
        self.graph.closure.parents(class)
    }

    /// A row's operator and children. Those of a commutative one are in no fixed order.
    #[inline]
    pub fn row(self, row: Row) -> (OpId, impl ExactSizeIterator<Item = Leader> + Clone) {
        let (op, children) = self.graph.closure.row(row);
        (OpId(op), children)
    }

    #[inline]
    pub fn class(self, row: Row) -> Leader {
        self.graph.leader_of(row)
    }

    #[inline]
    pub fn cost(self, row: Row) -> f64 {
        self.graph.costs.of_survivor(row)
    }

    /// No row costs less.
    pub fn least_cost(self) -> f64 {
        self.graph.costs.floor
    }

    /// True only if every row's cost is a whole number or infinite.
    pub fn has_whole_costs(self) -> bool {
        !self.graph.costs.has_fractions
    }

    #[inline]
    pub fn is_commutative(self, op: OpId) -> bool {
        self.graph.is_commutative(op.0)
    }

    /// The commutative operators, ascending.
    pub fn commutative(self) -> &'a [u32] {
        self.graph.commutative.commutative()
    }

    pub fn operator(self, op: OpId) -> Value {
        self.graph.operators.value(op).clone()
    }

    /// The first of the rows that equal a live one. It has their operator, but may be dropped.
    #[inline]
    pub fn first(self, row: Row) -> Row {
        self.graph.first_rows.first(row)
    }

    /// The row of the graph's image that a [first](Self::first) row is.
    pub fn image_row(self, first: Row) -> u32 {
        self.graph.first_rows.place(first)
    }
}
