//! Takes in the rows that threads have staged, and gives their classes ids afterwards.

use std::hint::select_unpredictable;

use super::EGraph;
use super::classes::{add_member, stand_in};
use crate::congruence::Staging;
use crate::ids::{ClassId, Id, Leader, Row};
use crate::image::validate;
use crate::{Result, memory};

impl EGraph {
    /// Whether new rows may wait for their ids: stand-ins mustn't be taken for ids in use.
    pub(crate) fn takes_staged_rows(&self) -> bool {
        self.ids.stays_below(stand_in(Row(0)))
    }

    /// A class's id, unless it is staged or waits for one.
    #[inline]
    pub(crate) fn named(&self, class: Leader) -> Option<ClassId> {
        self.classes
            .least
            .get(class.index())
            .copied()
            .filter(|&id| self.classes.first_row(id).is_none())
    }

    /// Appends the rows. They are found only after the next round.
    pub(crate) fn append(&mut self, stagings: &mut [&mut Staging]) -> Result<()> {
        let rows: usize = stagings.iter().map(|staging| staging.len()).sum();
        let slots: usize = stagings.iter().map(|staging| staging.num_slots()).sum();
        if rows == 0 {
            return Ok(());
        }
        let first = self.closure.num_rows();
        validate::size(first + rows, self.counts.slots + slots)?;
        self.classes.reserve_rows(rows)?;
        self.closure.append(stagings, &self.workers)?;
        let least = &mut self.classes.least;
        for staging in stagings {
            let rows = staging.has_own_class().zip(least.len() as u32..);
            least.extend(rows.map(|(is_own, row)| {
                self.counts.classes_made += usize::from(is_own);
                select_unpredictable(is_own, stand_in(Row(row)), ClassId::NONE)
            }));
        }
        if let Some(members) = &mut self.classes.members {
            (first..first + rows).for_each(|row| {
                add_member(members, self.closure.parent(Row::from_index(row)).as_leader());
            });
        }
        self.counts.rows_made += rows;
        self.counts.slots += slots;
        (self.classes.has_unnamed, self.costs.has_unset) = (true, true);
        Ok(())
    }

    /// Issues the missing ids, in the order of each class's first row. No round may be pending.
    pub(crate) fn name_classes(&mut self) -> Result<()> {
        if !self.classes.has_unnamed {
            return Ok(());
        }
        // A bit for each new row that is the first of a class without an id. Its rank is the id.
        let first = self.counts.named_rows;
        let (rows, base) = (self.closure.num_rows() - first, stand_in(Row::from_index(first)).0);
        let place = |id: &ClassId| Some(id.0.wrapping_sub(base) as usize).filter(|&at| at < rows);
        let mut bits: Vec<u64> = memory::zeroed(rows.div_ceil(64) + 1)?;
        for (row, id) in self.classes.least[first..].iter().enumerate() {
            let at = place(id);
            let word = select_unpredictable(at.is_some(), at.unwrap_or_default(), row) / 64;
            bits[word] |= u64::from(at.is_some()) << (at.unwrap_or_default() % 64);
        }
        let mut count = 0;
        let ranks = bits.iter().map(|word| {
            count += word.count_ones();
            count - word.count_ones()
        });
        let ranks = memory::collected(ranks)?;
        self.ids.reserve(count as usize)?;
        let logged = self.log.is_some().then(|| self.room_to_define(&bits)).transpose()?;
        let (first_id, ids) = (self.ids.issue_many(count as usize).0, &self.ids);
        self.workers.chunks(&mut self.classes.least[first..], |start, least| {
            for (leader, id) in (first + start..).zip(least) {
                let Some(at) = place(id) else { continue };
                let earlier = bits[at / 64] & !(u64::MAX << (at % 64));
                *id = ClassId(first_id + ranks[at / 64] + earlier.count_ones());
                ids.row(*id).into_iter().for_each(|row| row.set(Row::from_index(leader)));
            }
        });
        // A class's children were there before its first row, so their ids are lower.
        for (id, row) in (first_id..).zip(logged.unwrap_or_default()) {
            let (op, children) = self.closure.row(row);
            let children = children.map(|child| self.classes.least[child.index()].0);
            self.log.iter_mut().for_each(|log| log.define(id, op, children.clone()));
        }
        self.counts.named_rows = self.closure.num_rows();
        self.classes.has_unnamed = false;
        Ok(())
    }

    /// The new rows whose bits are set, once the proof log has room to define a class by each.
    fn room_to_define(&mut self, bits: &[u64]) -> Result<Vec<Row>> {
        let (mut rows, mut slots) = (Vec::new(), 0);
        for (at, row) in (self.counts.named_rows..self.closure.num_rows()).enumerate() {
            if bits[at / 64] >> (at % 64) & 1 == 1 {
                memory::push(&mut rows, Row::from_index(row))?;
                slots += self.closure.row(Row::from_index(row)).1.len();
            }
        }
        self.log.iter_mut().try_for_each(|log| log.reserve_definitions(rows.len(), slots))?;
        Ok(rows)
    }
}
