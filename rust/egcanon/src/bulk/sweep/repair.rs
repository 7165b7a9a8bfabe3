//! Mends a sweep's late merges: scans for the rows whose children moved, and looks them up again.

use super::pass::{Seen, Sweep, root};
use crate::error::{Stop, poll};
use crate::image::identity;
use crate::tuning::{MAX_REPAIRED_PER_ROW, MAX_REPAIRS};
use crate::{Result, Workers, memory};

impl Sweep<'_> {
    /// Reaches the fixed point and returns how many rows that took, or gives up on a deep cascade.
    pub fn repair(self, seen: &mut Seen, workers: &Workers, stop: Stop) -> Result<Option<usize>> {
        let mut old_roots = identity(self.parent.len(), workers)?;
        let mut has_moved: Vec<bool> = memory::zeroed(self.parent.len())?;
        let (dropped_rows, mut examined) = (seen.tally.dropped_rows, 0);
        for _ in 0..MAX_REPAIRS {
            // A parent is never above its child, so it is a root's child by the time it is read.
            for ((parent, old), moved) in self.parent.iter().zip(&mut old_roots).zip(&mut has_moved)
            {
                parent.set(self.parent[parent.get() as usize].get());
                *moved = std::mem::replace(old, parent.get()) != parent.get();
            }
            let merged_classes = seen.tally.merged_classes;
            examined += self.look_up_again(&mut has_moved, seen)?;
            if seen.tally.merged_classes == merged_classes {
                if seen.tally.dropped_rows > dropped_rows {
                    self.put_first_rows_first();
                }
                return Ok(Some(examined));
            }
            if examined > MAX_REPAIRED_PER_ROW * self.ops.len() {
                break;
            }
            poll(stop)?;
        }
        Ok(None)
    }

    /// Looks up each live row with a child that has moved, and returns how many those were.
    #[inline(never)]
    fn look_up_again(self, has_moved: &mut [bool], seen: &mut Seen) -> Result<usize> {
        let sweep = Self { is_repair: true, ..self };
        let (mut row, mut slot, mut examined) = (0, 0, 0);
        while let Some(ahead) = self.children[slot..].iter().position(|&c| has_moved[c as usize]) {
            while self.offsets[row + 1] as usize <= slot + ahead {
                row += 1;
            }
            slot = self.offsets[row + 1] as usize;
            if self.first[row].get() as usize != row {
                continue;
            }
            examined += 1;
            let equal = sweep.find_or_insert(row, None, seen)?;
            self.first[row].set(equal as u32);
            if equal != row
                && let Some(loser) = self.drop_row(row, equal, &mut seen.tally)
            {
                // In dependency order, this carries a whole cascade through in one scan.
                has_moved[loser as usize] = true;
            }
        }
        Ok(examined)
    }

    /// A repaired row yields to the equal that it finds, which may come after it.
    fn put_first_rows_first(self) {
        for (row, first) in (0..).zip(self.first) {
            let survivor = root(self.first, row);
            self.first[survivor as usize].set(survivor.min(row));
            first.set(survivor.min(row));
        }
    }
}
