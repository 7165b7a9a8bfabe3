//! The local moves of the search. Each is priced exactly, then kept or taken back.

use super::graph::Graph;
use super::lists::Lists;
use super::random::Random;
use super::selection::Selection;
use crate::ids::{DenseId, Id, Row};
use crate::tuning::{FOLLOW_ODDS, MOVE_WIDTH};

/// Makes moves on a selection. A move that raises the cost may be kept above zero temperature.
pub(super) struct Moves<'s, 'g> {
    graph: &'g Graph,
    parents: &'s Lists<Row>,
    pub selection: &'s mut Selection<'g>,
    pub random: &'s mut Random,
    temperature: f64,
    /// The rows that the move in progress has replaced.
    undo: Vec<Row>,
    /// The rows that it has yet to deal with.
    pending: Vec<Row>,
}

impl<'s, 'g> Moves<'s, 'g> {
    pub fn new(
        graph: &'g Graph,
        parents: &'s Lists<Row>,
        selection: &'s mut Selection<'g>,
        random: &'s mut Random,
        temperature: f64,
    ) -> Self {
        Self {
            graph,
            parents,
            selection,
            random,
            temperature,
            undo: Vec::new(),
            pending: Vec::new(),
        }
    }

    /// Tries `row` in place of its class's own.
    pub fn offer(&mut self, row: Row) {
        let Some(mut change) = self.switch(row) else { return };
        let allowance = self.allowance();
        let has_few_choices = self.graph.num_rows() <= self.graph.num_classes() + MOVE_WIDTH;
        if change > allowance && (has_few_choices || self.random.below(FOLLOW_ODDS) == 0) {
            change += self.follow(self.graph.class(row));
        }
        self.keep_or_undo(change <= allowance);
    }

    /// Tries to move all parents of a shared class to other rows, as no one switch can free it.
    pub fn evict(&mut self, class: DenseId) {
        let Self { graph, parents, selection, pending, .. } = self;
        let is_root = class.index() < graph.root_classes().len();
        if is_root || !(2..=MOVE_WIDTH).contains(&(selection.references(class) as usize)) {
            return;
        }
        selection.work += parents.get(class).len() as u64;
        pending.extend(parents.get(class).iter().filter(|&&row| {
            selection.is_live(graph.class(row)) && selection.row(graph.class(row)) == row
        }));
        if pending.iter().any(|&parent| graph.rows(graph.class(parent)).len() == 1) {
            return pending.clear();
        }
        let mut total = 0.0;
        while let Some(parent) = self.pending.pop() {
            let way_out = self.best_without(self.graph.class(parent), class);
            match way_out.and_then(|row| self.switch(row)) {
                Some(change) => total += change,
                None => self.pending.clear(),
            }
        }
        let allowance = self.allowance();
        self.keep_or_undo(total <= allowance);
    }

    /// Lets other classes share what the last switch brought in, and returns their change in cost.
    ///
    /// A fused operator with several outputs pays off only once all of its readers switch to it.
    fn follow(&mut self, switched: DenseId) -> f64 {
        let Self { graph, parents, selection, random, pending, .. } = self;
        let candidates = selection.entered().iter().take(MOVE_WIDTH).flat_map(|&class| {
            let parents = parents.get(class);
            random.rotated(0..parents.len()).take(MOVE_WIDTH).map(|at: u32| parents[at.index()])
        });
        let can_follow = |&row: &Row| {
            let class = graph.class(row);
            class != switched && selection.is_live(class) && selection.row(class) != row
        };
        pending.extend(candidates.filter(can_follow).take(MOVE_WIDTH));
        let mut total = 0.0;
        while let Some(row) = self.pending.pop() {
            match self.switch(row) {
                Some(change) if change <= 0.0 => total += change,
                Some(_) => self.take_back(),
                None => {}
            }
        }
        total
    }

    /// The row of `class` that is cheapest to switch to, among a few that avoid `child`.
    fn best_without(&mut self, class: DenseId, child: DenseId) -> Option<Row> {
        let graph = self.graph;
        let mut best = (f64::INFINITY, None);
        for row in self.random.rotated(graph.row_span(class)).take(MOVE_WIDTH) {
            if row == self.selection.row(class) {
                continue;
            }
            self.selection.charge_scan(row);
            if graph.children(row).contains(&child) {
                continue;
            }
            if let Some(change) = self.switch(row) {
                self.take_back();
                if change < best.0 {
                    best = (change, Some(row));
                }
            }
        }
        best.1
    }

    /// Switches to `row` if it is new and closes no cycle, and returns the change in cost.
    fn switch(&mut self, row: Row) -> Option<f64> {
        let old = self.selection.row(self.graph.class(row));
        if old == row || self.selection.breaks_term(row) {
            return None;
        }
        self.undo.push(old);
        Some(self.selection.switch(row))
    }

    fn take_back(&mut self) {
        if let Some(old) = self.undo.pop() {
            self.selection.switch(old);
        }
    }

    /// The rise in cost that this move may cause and still be kept.
    fn allowance(&mut self) -> f64 {
        self.temperature * self.random.exponential()
    }

    fn keep_or_undo(&mut self, keep: bool) {
        while !keep && !self.undo.is_empty() {
            self.take_back();
        }
        self.undo.clear();
    }
}
