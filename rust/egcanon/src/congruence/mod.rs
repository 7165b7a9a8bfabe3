//! The rounds: a congruence closure that touches only the rows whose children changed.
//!
//! A round has three steps: [`buckets`] finds the dirty rows that equal another, [`unions`] joins
//! their classes, and [`rewrites`] updates the rows that use a class which was absorbed, making
//! them the next round's dirty rows.
//!
//! A class is known by its [`Leader`], which has its *parent list*: a linked list of the child
//! slots ([`Use`]s) that hold the class. A union absorbs the leader of lower rank, the *loser*, so
//! a slot is rewritten O(log n) times. The least id, which is the public representative, is worked
//! out only for a readback ([`quotient`]). [`invariants`] says what holds at the fixed point.

mod buckets;
mod build;
mod cascade;
mod compact;
pub(crate) mod compare;
mod grow;
mod invariants;
mod list;
mod node;
mod quotient;
mod read;
mod rewrites;
mod staging;
mod table;
mod unions;

pub(crate) use self::grow::{Lookup, NewRow};
use self::list::List;
use self::node::{Node, WideSlot};
pub(crate) use self::staging::{Staging, StagingTable};
use self::table::Table;
use crate::ids::{Id, Leader, Row, Use};
use crate::support::hash::Hasher;
use crate::tuning::{COLUMN_GRAIN, LOOKAHEAD, ROUND_GRAIN};
use crate::{Result, Workers, memory};

/// What one round did.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub pairs: usize,
    pub merges: usize,
    pub examined: usize,
}

/// What a run has removed so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    pub dropped_rows: usize,
    pub dropped_slots: usize,
    /// Classes that stopped being representatives, through the given unions too.
    pub merged_classes: usize,
}

/// A working buffer's role, address and size in bytes.
pub type Buffer = (&'static str, usize, usize);

/// Every buffer is as long as the rows could ever need, so a round allocates nothing.
pub(crate) struct Closure {
    rows: usize,
    nodes: Vec<Node>,
    wide_len: usize,
    wide: Vec<WideSlot>,
    table: Table,
    /// The worklist: the uses through which rows became dirty.
    dirty: List<Use>,
    /// Whether every row is dirty, without being listed.
    all_dirty: bool,
    /// The leaders that were absorbed, and whose uses are still to be rewritten.
    losers: List<Leader>,
    /// Every dropped row, each followed by the row that it equalled.
    pairs: List<Row>,
    /// Empty, or for each row a guess at one that a cascade will reach soon after it.
    ahead: Vec<Row>,
    tally: Tally,
    hasher: Hasher,
    /// Whether a live row may have another operator than the rows that were dropped as its equals.
    has_renamed: bool,
    /// Kept only in debug builds.
    examined_since_check: usize,
}

impl Closure {
    pub fn new(hasher: Hasher) -> Self {
        Self {
            rows: 0,
            nodes: Vec::new(),
            wide_len: 0,
            wide: Vec::new(),
            table: Table::default(),
            dirty: List::default(),
            all_dirty: false,
            losers: List::default(),
            pairs: List::default(),
            ahead: Vec::new(),
            tally: Tally::default(),
            hasher,
            has_renamed: false,
            examined_since_check: 0,
        }
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            nodes: memory::collected(self.nodes.iter().map(Node::copy))?,
            wide: memory::collected(self.wide.iter().map(WideSlot::copy))?,
            table: self.table.try_clone()?,
            dirty: self.dirty.try_clone()?,
            losers: self.losers.try_clone()?,
            pairs: self.pairs.try_clone()?,
            ahead: Vec::new(),
            ..*self
        })
    }

    /// Runs one synchronous round.
    #[inline]
    pub fn round(&mut self, workers: &Workers) -> Counts {
        let (examined, pairs) = self.bucket_dirty_rows(workers);
        let merges = self.rewrite_losers(workers);
        self.debug_check(examined);
        Counts { pairs, merges, examined }
    }

    /// Rewrites the uses of the classes that unions have absorbed since the last round.
    pub fn finish_unions(&mut self, workers: &Workers) {
        self.rewrite_losers(workers);
    }

    /// Finishes pending unions and runs a round, showing `merged` each absorbed leader and its new one.
    pub fn settle_once(
        &mut self,
        workers: &Workers,
        mut merged: impl FnMut(Leader, Leader),
    ) -> Counts {
        self.rewrite_losers(workers);
        let (examined, pairs) = self.bucket_dirty_rows(workers);
        let losers = self.losers.items();
        for (index, loser) in losers.iter().enumerate() {
            self.prefetch_row(losers[(index + LOOKAHEAD / 4).min(losers.len() - 1)].get());
            merged(loser.get(), self.find(loser.get()));
        }
        let merges = self.rewrite_losers(workers);
        self.debug_check(examined);
        Counts { pairs, merges, examined }
    }

    /// At least as many as the rows that the next round will examine.
    #[inline]
    pub fn num_dirty(&self) -> usize {
        if self.all_dirty { self.rows } else { self.dirty.len() }
    }

    /// Whether a step of `len` items is worth threads. In an image that fits in cache none is:
    /// the locked instructions would cost more than the rest of the step.
    fn shares(&self, len: usize, workers: &Workers) -> bool {
        workers.shares(len, ROUND_GRAIN) && workers.shares(self.rows, COLUMN_GRAIN)
    }

    pub fn tally(&self) -> Tally {
        self.tally
    }

    pub fn buffers(&self) -> [Buffer; 6] {
        fn describe<T>(role: &'static str, items: &[T]) -> Buffer {
            (role, items.as_ptr() as usize, size_of_val(items))
        }
        [
            ("nodes", self.nodes.as_ptr() as usize, self.nodes.capacity() * size_of::<Node>()),
            describe("wide_slots", &self.wide),
            describe("table", self.table.storage()),
            describe("dirty", self.dirty.storage()),
            describe("losers", self.losers.storage()),
            describe("pairs", self.pairs.storage()),
        ]
    }

    #[inline]
    fn node(&self, row: impl Into<Row>) -> &Node {
        &self.nodes[row.into().index()]
    }
}
