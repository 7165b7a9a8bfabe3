//! Which classes hold the leaf of a number. It is kept up at each merge, so a union can be checked.

use hashbrown::HashMap;

use crate::ids::{Id, Leader, Row};
use crate::support::bits::Bits;
use crate::{Result, memory};

#[derive(Clone, Default)]
pub(super) struct Constants {
    /// The leaders that have one. It stays in cache, and turns most questions away.
    marked: Bits,
    /// The least operator among the class's constant leaves.
    by_leader: HashMap<Leader, u32>,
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
        self.has(leader).then(|| self.by_leader[&leader])
    }

    pub fn leaders(&self) -> Vec<Leader> {
        self.marked.iter().map(Leader::from_index).collect()
    }

    pub fn operators(&self) -> impl Iterator<Item = u32> {
        self.by_leader.values().copied()
    }

    pub fn watch(&mut self) {
        if self.unpublished.is_none() {
            self.unpublished = Some(self.leaders());
        }
    }

    #[inline]
    pub fn reserve_merges(&mut self, merges: usize) -> Result<()> {
        if self.marked.is_unused() {
            return Ok(());
        }
        memory::reserve(&mut self.met, merges.min(self.by_leader.len()))?;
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
            self.marked.insert(leader.index());
            self.by_leader.insert(leader, op);
            self.gained.iter_mut().chain(&mut self.unpublished).for_each(|list| list.push(leader));
        }
    }

    /// Follows a merge, in which the winner took the loser's id if `is_renamed`.
    #[inline]
    pub fn merge(&mut self, loser: Leader, winner: Leader, is_renamed: bool) {
        if self.marked.remove(loser.index()) {
            self.by_leader.remove(&loser).into_iter().for_each(|op| self.assign(winner, op));
        }
        if is_renamed && self.has(winner) {
            self.unpublished.iter_mut().for_each(|list| list.push(winner));
        }
    }

    pub fn move_rows(&mut self, moved: impl Fn(Row) -> Row) {
        let moved = |leader: Leader| moved(leader.row()).as_leader();
        self.marked = self.marked.map(|row| moved(Leader::from_index(row)).index());
        self.by_leader = self.by_leader.drain().map(|(leader, op)| (moved(leader), op)).collect();
        let listed = self.gained.iter_mut().chain(&mut self.unpublished).flatten();
        listed.for_each(|leader| *leader = moved(*leader));
    }
}
