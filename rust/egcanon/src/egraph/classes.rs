//! What is kept for each class, and follows it through a merge.

use super::analysis::Analyser;
use super::constants::Constants;
use super::containers::Containers;
use super::sorts::Sorts;
use crate::ids::{ClassId, Id, Leader, Row};
use crate::table::Changes;
use crate::{MAX_ID, MAX_ROWS, Result, memory};

/// What a class that a rule has just made has in place of an id. It is above every id in use, and
/// keeps the order of the rows, so a merged class ends with an id or else its first row's stand-in.
/// Most such classes merge within the iteration, and so never use up an id.
#[inline]
pub(super) fn stand_in(row: Row) -> ClassId {
    ClassId(MAX_ID - MAX_ROWS as u32 + row.0)
}

#[derive(Default)]
pub(super) struct Classes {
    /// For each leader, the least id in its class, and NONE for any other row. It is an eighth
    /// the size of the nodes, so asking it whether a row still leads seldom misses the cache.
    pub least: Vec<ClassId>,
    /// Whether `least` may hold [stand-ins](stand_in). If not, large ids are like any others.
    pub has_unnamed: bool,
    /// For each row, the next in a ring of its class's rows. Made when a class is first listed.
    pub members: Option<Vec<Row>>,
    /// What the match index has yet to learn, if there is one.
    pub changes: Option<Changes>,
    pub constants: Constants,
    pub analyser: Option<Box<Analyser>>,
    pub containers: Option<Box<Containers>>,
    pub sorts: Option<Box<Sorts>>,
}

impl Classes {
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            least: memory::copied(&self.least)?,
            has_unnamed: self.has_unnamed,
            members: None,
            changes: self.changes.clone(),
            constants: self.constants.clone(),
            analyser: self.analyser.clone(),
            containers: self.containers.clone(),
            sorts: self.sorts.clone(),
        })
    }

    /// The first row of the class that has this entry of `least`, if that is a stand-in.
    #[inline]
    pub fn first_row(&self, id: ClassId) -> Option<Row> {
        let row = id.0.wrapping_sub(stand_in(Row(0)).0);
        (self.has_unnamed & ((row as usize) < MAX_ROWS)).then_some(Row(row))
    }

    #[inline]
    pub fn reserve_rows(&mut self, rows: usize) -> Result<()> {
        self.members.iter_mut().try_for_each(|members| memory::reserve(members, rows))?;
        memory::reserve(&mut self.least, rows)
    }

    /// Makes sure that this many merges can be recorded, since a round can't stop halfway.
    #[inline]
    pub fn reserve_merges(&mut self, merges: usize) -> Result<()> {
        self.changes.iter_mut().try_for_each(|c| memory::reserve(&mut c.merged, merges))?;
        self.analyser.iter_mut().try_for_each(|analyser| analyser.reserve_merges(merges))?;
        self.constants.reserve_merges(merges, self.least.len())
    }

    /// Records that `winner` has absorbed `loser`, and which rule asked for that, if one did.
    #[inline]
    pub fn merge(&mut self, loser: Leader, winner: Leader, rule: Option<usize>) {
        let loser_id = std::mem::replace(&mut self.least[loser.index()], ClassId::NONE);
        let winner_id = self.least[winner.index()];
        self.least[winner.index()] = winner_id.min(loser_id);
        if let Some(members) = &mut self.members {
            members.swap(loser.index(), winner.index());
        }
        let absorbed = winner_id.max(loser_id);
        if self.first_row(absorbed).is_none() {
            self.changes.iter_mut().for_each(|changes| changes.merged.push(absorbed.0));
            self.containers.iter_mut().for_each(|containers| containers.absorbed.push(absorbed));
        }
        self.constants.merge(loser, winner, loser_id < winner_id);
        if let Some(analyser) = &mut self.analyser {
            analyser.merge(loser, loser_id < winner_id, rule);
        }
        if let Some(sorts) = &mut self.sorts {
            sorts.merge(winner_id.min(loser_id), absorbed);
        }
    }
}

/// Puts the next row in its leader's ring, or in a ring of its own if it is the leader.
pub(super) fn add_member(members: &mut Vec<Row>, leader: Leader) {
    let row = members.len();
    members.push(Row::from_index(row));
    members.swap(row, leader.index());
}
