//! A value for each class, which the caller's analysis works out from the class's rows.
//!
//! Rows and merges are only noted as they happen. The values follow at the end of a rebuild, so
//! that the many rows which an iteration adds and then drops cost nothing.

mod spread;
mod values;

use std::sync::Arc;

use self::values::Values;
use super::EGraph;
use super::retries::Retries;
use crate::ids::{ClassId, Id, Leader, Row};
use crate::support::bits::Bits;
use crate::{Result, Value, memory};

/// Keeps a value for each class. Its methods must be functions of their arguments alone: the graph
/// keeps their results. Merging must ignore order and repeats, and stop changing values in the end.
pub trait Analysis: Send + Sync {
    /// A row's value, from its operator and its children's values.
    fn make(&self, op: &Value, children: &[Value]) -> Result<Value>;

    /// The value of a class that has both of these.
    fn merge(&self, a: &Value, b: &Value) -> Result<Value>;

    /// Whether replacing one value by the other is no change.
    fn are_equal(&self, a: &Value, b: &Value) -> Result<bool> {
        Ok(a == b)
    }
}

/// What is known of a class. Either part is NONE while the class has no finite term.
#[derive(Clone, Copy)]
struct State {
    word: u32,
    /// About the depth of its terms. Rows are visited in the order of their children's heights.
    height: u32,
}

const UNKNOWN: State = State { word: u32::NONE, height: u32::NONE };

/// A class that has lost a merge, and whose value is yet to be joined to the winner's.
#[derive(Clone, Copy)]
struct Absorbed {
    row: Row,
    state: State,
    /// Whether its id was the lower, which makes its value `merge`'s first argument.
    is_older: bool,
    rule: Option<u32>,
}

#[derive(Clone)]
pub(super) struct Analyser {
    pub values: Values,
    /// By leader.
    states: Vec<State>,
    /// The rows from here on have never been visited.
    pub first_new_row: usize,
    absorbed: Vec<Absorbed>,
    /// Classes whose parents are to be visited.
    changed: Vec<Leader>,
    /// Rows that are to be visited, each with its bit in `is_queued`.
    stale: Vec<Row>,
    is_queued: Bits,
    /// Whether some row has been passed over because a child had no value. If none has, a class
    /// that gets its first value has all of its parents queued already.
    has_waiting_rows: bool,
    classes_with_values: usize,
    /// If there is a snapshot of the values, the classes whose value or id has changed since.
    pub unpublished: Option<Vec<Leader>>,
    /// The first row of each stretch that one rule added, with that rule.
    pub origins: Vec<(Row, u32)>,
    retries: Retries,
}

impl Analyser {
    #[inline]
    pub fn word_of(&self, leader: Leader) -> u32 {
        self.states.get(leader.index()).map_or(u32::NONE, |state| state.word)
    }

    pub fn watch(&mut self) {
        let valued = (0..).map(Leader).zip(&self.states).filter(|(_, s)| s.word != u32::NONE);
        self.unpublished.get_or_insert_with(|| valued.map(|(leader, _)| leader).collect());
    }

    #[inline]
    pub fn is_settled(&self, rows: usize) -> bool {
        self.first_new_row == rows
            && self.absorbed.len() + self.changed.len() + self.stale.len() == 0
    }

    pub fn reserve_merges(&mut self, merges: usize) -> Result<()> {
        memory::reserve(&mut self.absorbed, merges.min(self.states.len()))
    }

    #[inline]
    pub fn merge(&mut self, loser: Leader, is_older: bool, rule: Option<usize>) {
        if let Some(state) = self.states.get_mut(loser.index()) {
            let (state, rule) = (std::mem::replace(state, UNKNOWN), rule.map(|rule| rule as u32));
            self.absorbed.push(Absorbed { row: loser.row(), state, is_older, rule });
        }
    }

    /// Notes that a child of this row has been absorbed by another class.
    #[inline]
    pub fn note_rewritten(&mut self, row: Row) -> Result<()> {
        if row.index() < self.first_new_row && self.is_queued.insert(row.index()) {
            memory::push(&mut self.stale, row)?;
        }
        Ok(())
    }

    /// Follows the freeing of dropped rows. `below` counts the rows that are kept before one.
    pub fn move_rows(&mut self, row_map: &[Row], below: impl Fn(usize) -> usize) {
        let moved = |row: Row| row_map[row.index()];
        // No row moves up, so this can be done in place.
        for (row, place) in row_map.iter().enumerate().take(self.states.len()) {
            let state = std::mem::replace(&mut self.states[row], UNKNOWN);
            if state.height != u32::NONE {
                self.states[place.index()] = state;
            }
        }
        self.states.truncate(below(self.states.len()));
        self.first_new_row = below(self.first_new_row);
        self.absorbed.iter_mut().for_each(|absorbed| absorbed.row = moved(absorbed.row));
        let leaders = self.changed.iter_mut().chain(self.unpublished.iter_mut().flatten());
        leaders.for_each(|leader| *leader = moved(leader.row()).as_leader());
        self.is_queued = Bits::default();
        self.stale.retain_mut(|row| {
            *row = moved(*row);
            self.is_queued.insert(row.index())
        });
        let (mut start, mut kept) = (0, 0);
        for (first, _) in &mut self.origins {
            let end = first.index().clamp(start, row_map.len());
            kept = row_map[start..end].iter().fold(kept, |kept, row| kept.max(row.0 + 1));
            (start, *first) = (end, Row(kept));
        }
    }
}

impl EGraph {
    /// Keeps a value for each class from now on. The classes that are there get theirs from the
    /// next rebuild.
    pub fn set_analysis(&mut self, analysis: Arc<dyn Analysis>) {
        let (states, absorbed, changed, stale, is_queued, origins, retries) = Default::default();
        self.snapshot.data = Default::default();
        self.classes.analyser = Some(Box::new(Analyser {
            values: Values::new(analysis),
            states,
            first_new_row: 0,
            absorbed,
            changed,
            stale,
            is_queued,
            has_waiting_rows: false,
            classes_with_values: 0,
            unpublished: None,
            origins,
            retries,
        }));
    }

    /// A class's value as of the last rebuild. A class with no finite term has none.
    pub fn data(&self, class: ClassId) -> Option<&Value> {
        let analyser = self.classes.analyser.as_ref()?;
        analyser.values.get(analyser.word_of(self.leader(class)?))
    }

    pub(crate) fn has_analysis(&self) -> bool {
        self.classes.analyser.is_some()
    }

    pub(crate) fn forget_origins(&mut self) {
        self.classes.analyser.iter_mut().for_each(|analyser| analyser.origins.clear());
    }

    /// Notes that the rows from `first` on are a rule's, so that it can be named if they fail.
    #[inline]
    pub(crate) fn note_origin(&mut self, first: usize, rule: usize) {
        if let Some(analyser) = &mut self.classes.analyser
            && analyser.origins.last().is_none_or(|&(_, last)| last != rule as u32)
        {
            analyser.origins.push((Row::from_index(first), rule as u32));
        }
    }
}
