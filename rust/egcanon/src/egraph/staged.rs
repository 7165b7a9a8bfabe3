//! Takes in the rows that threads have staged, and gives their classes ids afterwards.

use super::EGraph;
use super::classes::{UNNAMED, add_member};
use crate::Result;
use crate::congruence::Staging;
use crate::ids::{ClassId, Id, Row};
use crate::image::validate;

impl EGraph {
    /// Whether new rows may wait for their ids. An analysis needs each at once.
    pub(crate) fn takes_staged_rows(&self) -> bool {
        !self.has_analysis() && self.ids.stays_below(UNNAMED)
    }

    /// Appends the rows. They are found only after [`settle`](Self::settle).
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
            least.extend(staging.has_own_class().map(|own| [ClassId::NONE, UNNAMED][own as usize]));
        }
        if let Some(members) = &mut self.classes.members {
            (first..first + rows).for_each(|row| {
                add_member(members, self.closure.parent(Row::from_index(row)).as_leader());
            });
        }
        self.counts.classes_made += least[first..].iter().filter(|&&id| id == UNNAMED).count();
        self.counts.rows_made += rows;
        self.counts.slots += slots;
        self.classes.has_unnamed = true;
        Ok(())
    }

    /// Issues the missing ids, in the order of each class's first row. No round may be pending.
    pub(crate) fn name_classes(&mut self) -> Result<()> {
        if !self.classes.has_unnamed {
            return Ok(());
        }
        let rows = self.counts.named_rows..self.closure.num_rows();
        let unnamed = self.classes.least[rows.clone()].iter().filter(|&&id| id == UNNAMED);
        self.ids.reserve(unnamed.count())?;
        for row in rows.map(Row::from_index) {
            let leader = self.leader_of(row);
            if self.id_of(leader) != UNNAMED {
                continue;
            }
            let (op, children) = self.closure.row(row);
            self.log.iter_mut().try_for_each(|log| log.reserve_definition(children.len()))?;
            let id = self.ids.issue(leader.row());
            self.classes.least[leader.index()] = id;
            // Its children were there before the class's first row, so they have their ids.
            if let Some(log) = &mut self.log {
                log.define(id.0, op, children.map(|child| self.classes.least[child.index()].0));
            }
        }
        self.counts.named_rows = self.closure.num_rows();
        self.classes.has_unnamed = false;
        Ok(())
    }
}
