//! What holds of a closure at its fixed point, checked from the definitions with an ordinary map.

use std::collections::HashMap;

use super::node::{CLEAN, DEAD};
use super::{Closure, NewRow};
use crate::ids::{Id, Leader, Row, Use};
use crate::tuning::ROWS_CHECKED_FREELY;

type Check<T = ()> = Result<T, String>;

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}

impl Closure {
    /// In a debug build, panics if the closure is at a fixed point that breaks an invariant.
    ///
    /// Amortized: a check reads everything, so it waits until the rounds have examined as much.
    #[inline]
    pub(super) fn debug_check(&mut self, examined: usize) {
        if !cfg!(debug_assertions) {
            return;
        }
        self.examined_since_check += examined;
        let is_due = self.examined_since_check + ROWS_CHECKED_FREELY >= self.rows;
        if is_due && self.is_settled() {
            self.examined_since_check = 0;
            assert_eq!(self.check_invariants(), Ok(()));
        }
    }

    /// Describes the first broken invariant of a settled closure, if there is one.
    pub fn check_invariants(&self) -> Check {
        let leaders = self.leaders_by_links()?;
        self.check_parent_lists(&leaders)?;
        self.check_congruence(&leaders)
    }

    /// Each row's leader, found without shortening any path.
    fn leaders_by_links(&self) -> Check<Vec<Leader>> {
        let leader = |row: Row| {
            let path = std::iter::successors(Some(row), |&row| Some(self.parent(row)));
            let root = path.take(self.rows).find(|&row| self.parent(row) == row);
            root.map(Row::as_leader).ok_or_else(|| format!("the links from {row:?} form a cycle"))
        };
        (0..self.rows).map(Row::from_index).map(leader).collect()
    }

    /// Every child slot holds a leader, and is in that leader's parent list exactly once.
    fn check_parent_lists(&self, leaders: &[Leader]) -> Check {
        let mut unlisted: usize = self.nodes[..self.rows].iter().map(|node| node.arity()).sum();
        for (row, &leader) in leaders.iter().enumerate() {
            let mut at =
                if leader.index() == row { self.node(leader).uses.get() } else { Use::NONE };
            while at != Use::NONE {
                let (child, next) = if at.is_narrow() {
                    let node = self.node(at.row());
                    let is_a_slot = !node.is_wide() && at.position() < node.arity();
                    require!(is_a_slot, "{leader:?} lists {at:?}, which is no child slot");
                    (&node.children[at.position()], &node.next[at.position()])
                } else {
                    (&self.wide[at.wide_slot()].child, &self.wide[at.wide_slot()].next)
                };
                require!(child.get() == leader, "{leader:?} lists {at:?}, which holds another");
                require!(unlisted > 0, "the parent list of {leader:?} has a cycle");
                (at, unlisted) = (next.get(), unlisted - 1);
            }
        }
        require!(unlisted == 0, "{unlisted} child slots are in no leader's parent list");
        Ok(())
    }

    /// Of each set of equal rows, all are in one class, and just one is live and in the table.
    fn check_congruence(&self, leaders: &[Leader]) -> Check {
        let term = |row: Row| {
            let (op, children) = self.row(row);
            let mut children: Vec<Leader> = children.collect();
            if self.node(row).is_commutative() {
                children.sort_unstable();
            }
            (op, children)
        };
        let (live, dropped): (Vec<Row>, Vec<Row>) =
            (0..self.rows).map(Row::from_index).partition(|&row| self.node(row).state() != DEAD);
        let mut live_by_term = HashMap::with_capacity(live.len());
        for row in live {
            require!(self.node(row).state() == CLEAN, "{row:?} is dirty, but in no worklist");
            let (op, children) = term(row);
            let commutative = self.node(row).is_commutative();
            let is_found = self.table_lists(NewRow { op, commutative, children: &children }, row);
            require!(is_found, "{row:?} is missing from the table");
            let equal = live_by_term.insert((op, children), row);
            require!(equal.is_none(), "{row:?} equals {equal:?}, and both are live");
        }
        for &row in dropped.iter().filter(|_| !self.has_renamed) {
            let class = live_by_term.get(&term(row)).map(|equal| leaders[equal.index()]);
            require!(class == Some(leaders[row.index()]), "{row:?} has no equal in its class");
        }
        let counted = self.tally.dropped_rows;
        require!(dropped.len() == counted, "{} rows were dropped, not {counted}", dropped.len());
        Ok(())
    }

    fn table_lists(&self, term: NewRow, row: Row) -> bool {
        let mut probe = self.start_lookup(term).probe;
        while let Some(listed) = self.table.seek(&mut probe) {
            if listed == row {
                return true;
            }
            self.table.step(&mut probe);
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::DenseId;
    use crate::support::hash::Hasher;
    use crate::{Columns, Image, Workers};

    /// a, b, c, f(a), f(b), f(c) and g(a, b, c), closed under a = b.
    fn settled() -> Closure {
        let columns = Columns {
            ops: vec![0, 1, 2, 3, 3, 3, 4],
            child_offsets: vec![0, 0, 0, 0, 1, 2, 3, 6],
            children: vec![0, 1, 2, 0, 1, 2],
            ..Columns::default()
        };
        let (workers, mut closure) = (Workers::new(1), Closure::new(Hasher::random()));
        let image = Image::new(columns, &workers).unwrap();
        closure.load(&image, &[[DenseId(0), DenseId(1)]], &workers, &mut || false).unwrap();
        while closure.round(&workers).merges > 0 {}
        closure
    }

    #[test]
    fn each_kind_of_damage_is_reported() {
        assert_eq!(settled().check_invariants(), Ok(()));
        type Damage = fn(&mut Closure);
        let cases: [(Damage, &str); 7] = [
            (|c| c.nodes[0].parent.set(Row(1)), "form a cycle"),
            (|c| c.nodes[2].uses.set(Use::NONE), "in no leader's parent list"),
            (|c| c.nodes[5].children[0].set(Leader(0)), "holds another"),
            (|c| c.nodes[4].parent.set(Row(4)), "no equal in its class"),
            (|c| c.nodes[5].set_state(DEAD), "no equal in its class"),
            (|c| c.table.clear(&Workers::new(1)), "missing from the table"),
            (
                |c| {
                    c.nodes[4].set_state(CLEAN);
                    c.refill_table(&Workers::new(1));
                },
                "both are live",
            ),
        ];
        for (damage, expected) in cases {
            let mut closure = settled();
            damage(&mut closure);
            let message = closure.check_invariants().unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }
}
