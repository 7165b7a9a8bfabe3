//! Which classes hold the leaf of a number. It is kept up at each merge, so a union can be checked.

use crate::ids::{Id, Leader, Row};
use crate::support::bits::Bits;
use crate::{Result, memory};

#[derive(Clone, Default)]
pub(super) struct Constants {
    /// The leaders that have one. It stays in cache, and turns most questions away.
    marked: Bits,
    /// For each of those, the least operator among the class's constant leaves.
    by_leader: Vec<u32>,
    /// How many leaders have one.
    count: usize,
    /// Whether it is an error for two to meet. Otherwise numbers may be mere names of operators.
    pub is_checked: bool,
    /// Pairs that congruence has brought together, if that is an error.
    pub met: Vec<[u32; 2]>,
    /// If constants are folded, the leaders that have gained one since their parents were seen.
    pub gained: Option<Vec<Leader>>,
    /// If there is a snapshot of them, the classes whose constant or id has changed since.
    pub unpublished: Option<Vec<Leader>>,
}

impl Constants {
    #[inline]
    pub fn has(&self, leader: Leader) -> bool {
        self.marked.contains(leader.index())
    }

    #[inline]
    pub fn of(&self, leader: Leader) -> Option<u32> {
        self.has(leader).then(|| self.by_leader[leader.index()])
    }

    pub fn leaders(&self) -> Vec<Leader> {
        self.marked.iter().map(Leader::from_index).collect()
    }

    pub fn operators(&self) -> impl Iterator<Item = u32> {
        self.marked.iter().map(|leader| self.by_leader[leader])
    }

    pub fn watch(&mut self) {
        if self.unpublished.is_none() {
            self.unpublished = Some(self.leaders());
        }
    }

    /// Makes sure that any of the first `rows` can be given a constant.
    #[inline]
    pub fn reserve_leaders(&mut self, rows: usize) -> Result<()> {
        let more = rows.saturating_sub(self.by_leader.len());
        memory::reserve(&mut self.by_leader, more)
    }

    #[inline]
    pub fn reserve_merges(&mut self, merges: usize, rows: usize) -> Result<()> {
        if self.marked.is_unused() {
            return Ok(());
        }
        self.reserve_leaders(rows)?;
        memory::reserve(&mut self.met, merges.min(self.count))?;
        let mut lists = self.gained.iter_mut().chain(&mut self.unpublished);
        lists.try_for_each(|list| memory::reserve(list, merges))
    }

    /// Notes that a class holds the leaf of this number.
    pub fn assign(&mut self, leader: Leader, op: u32) {
        let old = self.of(leader);
        if let Some(old) = old.filter(|&old| old != op && self.is_checked) {
            self.met.push([old.min(op), old.max(op)]);
        }
        if old.is_none_or(|old| op < old) {
            self.store(leader, op);
            self.gained.iter_mut().chain(&mut self.unpublished).for_each(|list| list.push(leader));
        }
    }

    fn store(&mut self, leader: Leader, op: u32) {
        self.count += usize::from(self.marked.insert(leader.index()));
        self.by_leader.resize(self.by_leader.len().max(leader.index() + 1), 0);
        self.by_leader[leader.index()] = op;
    }

    /// Follows a merge, in which the winner took the loser's id if `is_renamed`.
    #[inline]
    pub fn merge(&mut self, loser: Leader, winner: Leader, is_renamed: bool) {
        if self.marked.remove(loser.index()) {
            self.count -= 1;
            self.assign(winner, self.by_leader[loser.index()]);
        }
        if is_renamed && self.has(winner) {
            self.unpublished.iter_mut().for_each(|list| list.push(winner));
        }
    }

    pub fn move_rows(&mut self, moved: impl Fn(Row) -> Row) {
        let moved = |leader: Leader| moved(leader.row()).as_leader();
        self.count = 0;
        // Rows only move down, so none is written over before it is read.
        for row in std::mem::take(&mut self.marked).iter() {
            self.store(moved(Leader::from_index(row)), self.by_leader[row]);
        }
        let listed = self.gained.iter_mut().chain(&mut self.unpublished).flatten();
        listed.for_each(|leader| *leader = moved(*leader));
    }
}
