//! Adds rows and terms one at a time.

use super::EGraph;
use super::classes::add_member;
use crate::congruence::Lookup;
use crate::error::{poll, refuse};
use crate::ids::{Id, Leader, Row};
use crate::image::validate;
use crate::matching::{Pattern, PatternNode};
use crate::tuning::ROWS_PER_POLL;
use crate::{MAX_ID, Result, Stop, memory};

/// Who wants a row, which decides its cost.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    /// A caller, with a cost that lowers an old row's.
    Row(f64),
    /// A caller's term. A new row costs 1.
    Term,
    /// A rule or a fold. The row takes the cost of any that it comes to equal.
    Derived,
}

impl EGraph {
    /// The class of the row with this operator and children, which is added if it is new.
    /// An old row keeps the lesser cost. Pending unions are rebuilt first, so no equal is missed.
    pub fn add(&mut self, op: u32, children: &[u32], cost: f64) -> Result<u32> {
        if let Some(place) = self.first_unknown(children) {
            refuse!("children[{place}] names class {}, which has no row", children[place]);
        }
        if cost.is_nan() {
            refuse!("cost is nan, but a cost must be a number");
        }
        if op > MAX_ID {
            refuse!("op is {op}, but ids run from 0 to {MAX_ID}");
        }
        self.rebuild(&mut || false)?;
        let leaders = children.iter().map(|&child| move |graph: &Self| graph.leader_of_id(child));
        let row = self.insert(op, leaders, Origin::Row(cost))?;
        let class = self.class_of(row);
        self.rebuild(&mut || false)?;
        Ok(self.representative(class).0)
    }

    /// The class of a term whose variables stand for `classes`. Its new rows cost 1, and its old
    /// ones keep their cost.
    pub fn add_term(&mut self, term: &Pattern, classes: &[u32], stop: Stop) -> Result<u32> {
        self.check_term(term, classes)?;
        self.rebuild(stop)?;
        let root = self.instantiate(term, classes, Origin::Term, &mut Vec::new(), stop)?;
        let class = self.class_of(root);
        self.rebuild(stop)?;
        Ok(self.representative(class).0)
    }

    /// The class of a term whose variables stand for `classes`, if the graph holds it.
    pub fn lookup(&mut self, term: &Pattern, classes: &[u32], stop: Stop) -> Result<Option<u32>> {
        self.check_term(term, classes)?;
        self.rebuild(stop)?;
        let root = self.find_nodes(term, classes)?[term.len() - 1];
        Ok((root != Leader::NONE).then(|| self.id_of(root).0))
    }

    fn check_term(&self, term: &Pattern, classes: &[u32]) -> Result<()> {
        if let Some(place) = self.first_unknown(classes) {
            refuse!("variable {place} names class {}, which has no row", classes[place]);
        }
        term.check("the term", classes.len())
    }

    /// The class of each of a term's nodes, or NONE for those that the graph lacks.
    pub(crate) fn find_nodes(&self, term: &Pattern, classes: &[u32]) -> Result<Vec<Leader>> {
        let (mut found, mut leaders) = (memory::with_capacity(term.len())?, Vec::new());
        for node in term.nodes() {
            found.push(match node {
                PatternNode::Variable(variable) => self.leader_of_id(classes[variable as usize]),
                PatternNode::Row { op, children } => {
                    leaders.clear();
                    memory::reserve(&mut leaders, children.len())?;
                    leaders.extend(children.iter().map(|&child| found[child as usize]));
                    let row = self.closure.lookup(self.new_row(op, &leaders));
                    row.map_or(Leader::NONE, |row| self.leader_of(row))
                }
            });
        }
        Ok(found)
    }

    /// Adds a rule's right side without a rebuild, and returns its class.
    pub(crate) fn add_derived(
        &mut self,
        term: &Pattern,
        classes: &[u32],
        scratch: &mut Vec<Row>,
        stop: Stop,
    ) -> Result<u32> {
        self.instantiate(term, classes, Origin::Derived, scratch, stop).map(|r| self.class_of(r).0)
    }

    /// Returns a row of the root's class. `rows` gets one for each node.
    fn instantiate(
        &mut self,
        term: &Pattern,
        classes: &[u32],
        origin: Origin,
        rows: &mut Vec<Row>,
        stop: Stop,
    ) -> Result<Row> {
        rows.clear();
        memory::reserve(rows, term.len())?;
        for (index, node) in term.nodes().enumerate() {
            if (index + 1).is_multiple_of(ROWS_PER_POLL) {
                poll(stop)?;
            }
            let row = match node {
                PatternNode::Variable(v) => self.leader_of_id(classes[v as usize]).row(),
                PatternNode::Row { op, children } => {
                    let rows = children.iter().map(|&child| rows[child as usize]);
                    self.insert(op, rows.map(|row| move |g: &Self| g.leader_of(row)), origin)?
                }
            };
            rows.push(row);
        }
        Ok(rows[term.len() - 1])
    }

    /// Finds or adds a row, without a rebuild. Each child is a function that gives its leader.
    /// Every class must have an id.
    #[inline]
    pub(super) fn insert(
        &mut self,
        op: u32,
        children: impl ExactSizeIterator<Item = impl FnOnce(&Self) -> Leader>,
        origin: Origin,
    ) -> Result<Row> {
        self.closure.reserve(1, children.len(), &self.workers)?;
        self.leaders.clear();
        memory::reserve(&mut self.leaders, children.len())?;
        for child in children {
            self.leaders.push(child(self));
        }
        match self.closure.lookup(self.new_row(op, &self.leaders)) {
            Ok(row) => {
                if let Origin::Row(cost) = origin {
                    self.costs.lower(row, cost, &self.closure)?;
                }
                Ok(row)
            }
            Err(missed) if self.classes.facts.is_some() => {
                self.add_with_facts(op, |graph| graph.add_missing(op, missed, origin))
            }
            Err(missed) => self.add_missing(op, missed, origin),
        }
    }

    /// Adds the row whose children are in `self.leaders`, in a class of its own.
    #[inline]
    fn add_missing(&mut self, op: u32, missed: Lookup, origin: Origin) -> Result<Row> {
        let row = Row::from_index(self.closure.num_rows());
        validate::size(row.index() + 1, self.counts.slots + self.leaders.len())?;
        self.ids.reserve(1)?;
        self.classes.reserve_rows(1)?;
        self.log.iter_mut().try_for_each(|log| log.reserve_definitions(1, self.leaders.len()))?;
        if !matches!(origin, Origin::Derived) {
            memory::reserve(&mut self.given_rows, 1)?;
            self.costs.set(row, if let Origin::Row(cost) = origin { cost } else { 1.0 })?;
            self.given_rows.push(row);
        } else {
            self.costs.has_unset = true;
        }
        self.closure.add(self.new_row(op, &self.leaders), missed);
        let id = self.ids.issue(row);
        self.classes.least.push(id);
        self.classes.members.iter_mut().for_each(|members| add_member(members, row.as_leader()));
        if let Some(log) = &mut self.log {
            log.define(id.0, op, self.leaders.iter().map(|c| self.classes.least[c.index()].0));
        }
        let counts = &mut self.counts;
        counts.classes_made += 1;
        counts.rows_made += 1;
        counts.slots += self.leaders.len();
        counts.named_rows = row.index() + 1;
        Ok(row)
    }
}
