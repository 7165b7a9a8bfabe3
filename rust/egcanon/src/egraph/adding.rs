//! Adds rows and terms one at a time.

use super::EGraph;
use super::classes::add_member;
use super::rehearsal::Outlook;
use crate::congruence::Lookup;
use crate::error::{poll, refuse};
use crate::ids::{Id, Leader, Row};
use crate::image::validate;
use crate::tuning::ROWS_PER_POLL;
use crate::{ClassId, MAX_ID, OpId, Pattern, PatternNode, Result, Stop, Term, Value, memory};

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
    /// If a fold or the analysis fails for the row, it isn't added.
    pub fn add(&mut self, op: OpId, children: &[ClassId], cost: f64) -> Result<ClassId> {
        if let Some(place) = self.first_unknown(bytemuck::cast_slice(children)) {
            refuse!("children[{place}] names class {}, which has no row", children[place].0);
        }
        if cost.is_nan() {
            refuse!("cost is nan, but a cost must be a number");
        }
        if op.0 > MAX_ID {
            refuse!("op is {}, but ids run from 0 to {MAX_ID}", op.0);
        }
        self.rebuild(&mut || false)?;
        let leaders = children.iter().map(|child| self.leader_of_id(child.0));
        if self.has_analysis() || self.may_fold(op.0, leaders.clone()) {
            let mut outlooks = Vec::from_iter(leaders.map(|child| self.outlook_of(child)));
            self.rehearse(op.0, &mut outlooks)?;
        }
        let class = self.add_over_ids(op, children, Origin::Row(cost))?;
        self.rebuild(&mut || false)?;
        Ok(self.representative(class))
    }

    /// The class of a value's leaf, which is added if it is new. A [`Value::Class`] is that class.
    /// It doesn't rebuild.
    pub fn add_leaf(&mut self, value: &Value) -> Result<ClassId> {
        if let Value::Class(class) = *value {
            return self.known(class);
        }
        let op = self.operators.intern(value)?;
        self.add_derived(op, &[])
    }

    /// Adds one of a rule's rows, without a rebuild. Every class must have an id.
    #[inline]
    pub(crate) fn add_derived(&mut self, op: OpId, children: &[ClassId]) -> Result<ClassId> {
        if self.closure.awaits_first_round() {
            self.close_congruence(&mut || false)?;
        }
        self.add_over_ids(op, children, Origin::Derived)
    }

    #[inline]
    fn add_over_ids(&mut self, op: OpId, children: &[ClassId], origin: Origin) -> Result<ClassId> {
        let leaders = children.iter().map(|&child| move |graph: &Self| graph.leader_of_id(child.0));
        self.insert(op.0, leaders, origin).map(|row| self.class_of(row))
    }

    /// The class of a term whose variables stand for `classes`. Its new rows cost 1, and its old
    /// ones keep their cost. If a fold or the analysis fails for one of its rows, none is added.
    pub fn add_term(&mut self, term: &Term, classes: &[ClassId], stop: Stop) -> Result<ClassId> {
        let (pattern, classes) =
            over_ids(term, classes, |value| Ok(self.operators.intern(value)?.0))?;
        self.add_pattern(&pattern, &classes, stop)
    }

    /// The class of a term whose variables stand for `classes`, if the graph holds it.
    pub fn lookup(
        &mut self,
        term: &Term,
        classes: &[ClassId],
        stop: Stop,
    ) -> Result<Option<ClassId>> {
        let mut is_known = true;
        let (pattern, classes) = over_ids(term, classes, |value| {
            let op = self.operators.find(value)?;
            is_known &= op.is_some();
            Ok(op.unwrap_or_default().0)
        })?;
        Ok(self.lookup_pattern(&pattern, &classes, stop)?.filter(|_| is_known))
    }

    /// As [`add_term`](Self::add_term), for a term over this graph's operator ids.
    pub fn add_pattern(
        &mut self,
        term: &Pattern,
        classes: &[ClassId],
        stop: Stop,
    ) -> Result<ClassId> {
        self.check_term(term, classes)?;
        self.rebuild(stop)?;
        if self.needs_rehearsal() {
            let mut outlooks = Vec::new();
            self.each_node(term, stop, |graph, node, done: &[Outlook]| match node {
                PatternNode::Variable(v) => {
                    Ok(graph.outlook_of(graph.leader_of_id(classes[v as usize].0)))
                }
                PatternNode::Row { op, children } => {
                    outlooks.clear();
                    outlooks.extend(children.iter().map(|&child| done[child as usize]));
                    graph.rehearse(op, &mut outlooks)
                }
            })?;
        }
        let root = self.each_node(term, stop, |graph, node, done: &[Row]| match node {
            PatternNode::Variable(v) => Ok(graph.leader_of_id(classes[v as usize].0).row()),
            PatternNode::Row { op, children } => {
                let rows = children.iter().map(|&child| done[child as usize]);
                graph.insert(op, rows.map(|row| move |g: &Self| g.leader_of(row)), Origin::Term)
            }
        })?;
        let class = self.class_of(root);
        self.rebuild(stop)?;
        Ok(self.representative(class))
    }

    /// As [`lookup`](Self::lookup), for a term over this graph's operator ids.
    pub fn lookup_pattern(
        &mut self,
        term: &Pattern,
        classes: &[ClassId],
        stop: Stop,
    ) -> Result<Option<ClassId>> {
        self.check_term(term, classes)?;
        self.rebuild(stop)?;
        let mut leaders = Vec::new();
        let root = self.each_node(term, stop, |graph, node, done: &[Leader]| match node {
            PatternNode::Variable(v) => Ok(graph.leader_of_id(classes[v as usize].0)),
            PatternNode::Row { op, children } => {
                leaders.clear();
                memory::reserve(&mut leaders, children.len())?;
                leaders.extend(children.iter().map(|&child| done[child as usize]));
                Ok(graph
                    .closure
                    .lookup(graph.new_row(op, &leaders))
                    .map_or(Leader::NONE, |row| graph.leader_of(row)))
            }
        })?;
        Ok(self.named(root))
    }

    fn check_term(&self, term: &Pattern, classes: &[ClassId]) -> Result<()> {
        classes.iter().try_for_each(|&class| self.known(class).map(drop))?;
        term.check("the term", classes.len())
    }

    /// What `visit` makes of the root, given what it made of the nodes before each.
    #[inline]
    fn each_node<T>(
        &mut self,
        term: &Pattern,
        stop: Stop,
        mut visit: impl FnMut(&mut Self, PatternNode, &[T]) -> Result<T>,
    ) -> Result<T> {
        let mut done = memory::with_capacity(term.len())?;
        for node in term.nodes() {
            if (done.len() + 1).is_multiple_of(ROWS_PER_POLL) {
                poll(stop)?;
            }
            done.push(visit(self, node, &done)?);
        }
        Ok(done.swap_remove(term.len() - 1))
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
            Err(missed) if self.may_be_constant(op, &self.leaders) => {
                self.add_constant(op, missed, origin)
            }
            Err(missed) => self.add_missing(op, missed, origin),
        }
    }

    /// As [`add_missing`](Self::add_missing), for a number's leaf or a row that may fold.
    fn add_constant(&mut self, op: u32, missed: Lookup, origin: Origin) -> Result<Row> {
        self.classes.constants.reserve_leaders(self.closure.num_rows() + 1)?;
        let fold = self.unfolded(op, self.leaders.iter().copied());
        let value = fold.as_ref().map_or(Ok(None), |fold| self.value_of_fold(fold))?;
        let row = self.add_missing(op, missed, origin)?;
        if self.leaders.is_empty() {
            self.classes.constants.assign(row.as_leader(), op);
        }
        fold.map_or(Ok(()), |fold| self.join_fold(row, fold, value)).map(|()| row)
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

/// A term over the operator ids that `id_of` gives, with the classes of its variables. Each class
/// that it names becomes one more variable.
pub(crate) fn over_ids(
    term: &Term,
    classes: &[ClassId],
    mut id_of: impl FnMut(&Value) -> Result<u32>,
) -> Result<(Pattern, Vec<ClassId>)> {
    term.pattern.check("the term", classes.len())?;
    let (mut pattern, mut classes) = (Pattern::with_capacity(term.pattern.len()), classes.to_vec());
    for node in term.pattern.nodes() {
        match node {
            PatternNode::Variable(variable) => pattern.push_variable(variable)?,
            PatternNode::Row { op, children } => match term.operators[op as usize] {
                Value::Class(class) if children.is_empty() => {
                    classes.push(class);
                    pattern.push_variable(classes.len() as u32 - 1)?
                }
                ref value => pattern.push_row(id_of(value)?, children)?,
            },
        };
    }
    Ok((pattern, classes))
}
