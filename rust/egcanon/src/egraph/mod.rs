//! An e-graph that grows, on the same rounds as a bulk run.
//!
//! Inside, a class goes by its leader, and which row leads or survives can depend on a race between
//! threads. Nothing that a user sees does: a class is known by its least id, ids are issued in the
//! order of the rows, and of equal rows the first stands for all.

mod adding;
mod analysis;
mod batch;
mod class_ids;
mod classes;
mod constants;
mod containers;
mod costs;
mod export;
mod expression;
mod folding;
mod hiding;
mod logged_rule;
mod merging;
pub(crate) mod proof_log;
mod queries;
pub(crate) mod reach;
mod rebuild;
mod reclaim;
mod rehearsal;
mod retries;
mod row_map;
mod snapshot;
mod sorts;
pub(crate) mod spelling;
mod staged;
mod tables;

use std::sync::Arc;

use hashbrown::HashMap;

pub(crate) use self::adding::over_ids;
pub use self::analysis::Analysis;
pub use self::batch::Batch;
use self::class_ids::ClassIds;
use self::classes::Classes;
pub use self::containers::Container;
use self::costs::Costs;
pub use self::export::Saved;
pub use self::expression::{Access, Expression, Instruction, Primitive, Register};
pub(crate) use self::expression::{Input, Registers};
use self::folding::Folds;
use self::hiding::Hidden;
pub use self::logged_rule::LoggedRule;
pub(crate) use self::merging::{Cause, Joined};
use self::proof_log::Log;
pub(crate) use self::rebuild::Budget;
use self::rebuild::Contradiction;
use self::snapshot::Snapshot;
pub use self::sorts::check_types;
pub use self::tables::Merge;
use self::tables::Tables;
pub(crate) use self::tables::Write;
use crate::congruence::{Closure, NewRow};
use crate::error::refuse;
use crate::ids::{ClassId, Id, Leader, Row};
use crate::support::hash::Hasher;
use crate::support::short_list::ShortList;
use crate::table::Index;
use crate::tuning::MATCH_GROUP;
use crate::{Columns, Function, Image, OpId, Operators, Result, Value, Workers, memory};

/// A hash-consed e-graph that takes rows and unions in any order. A rebuild costs what changed.
///
/// ```
/// let mut graph = egcanon::EGraph::new(&[], egcanon::Workers::default())?;
/// let mut add = |text: &str| graph.add_term(&text.parse()?, &[], &mut || false);
/// let (a, b, fa, fb) = (add("a")?, add("b")?, add("(f a)")?, add("(f b)")?);
/// graph.union(a, b)?;
/// assert_eq!(graph.rebuild(&mut || false)?, 1);
/// assert_eq!(graph.find(fb), Some(fa));
/// # Ok::<(), egcanon::Error>(())
/// ```
pub struct EGraph {
    closure: Closure,
    ids: ClassIds,
    classes: Classes,
    costs: Costs,
    first_rows: reach::FirstRows,
    /// The rows that the starting image or a caller gave, as opposed to a rule or a fold.
    given_rows: Vec<Row>,
    hidden: Hidden,
    operators: Operators,
    /// The image that the graph started from, without its rows: it knows what commutes.
    commutative: Image,
    folds: Folds,
    functions: HashMap<Box<str>, Arc<dyn Function>>,
    tables: Tables,
    /// An iteration's searches hold on to it, and so don't see what the iteration changes.
    index: Arc<Index>,
    snapshot: Snapshot,
    counts: Counts,
    contradiction: Contradiction,
    log: Option<Box<Log>>,
    /// How far each rule has got, so that the next saturation can start from what changed.
    pub(crate) rules: Option<Box<dyn Attachment>>,
    /// Whether a saturation is under way, between its iterations too.
    pub(crate) is_in_run: bool,
    /// Whether an iteration is under way.
    pub(crate) is_in_iteration: bool,
    pub(crate) budget: Budget,
    /// The rule, by its place in the run, that led to the analysis's last failure.
    pub(crate) blamed: Option<usize>,
    /// The children of the row that is being added.
    leaders: Vec<Leader>,
    workers: Workers,
}

/// What a layer above keeps in a graph, and has copied with it.
pub(crate) trait Attachment: std::any::Any + Send + Sync {
    fn copy(&self) -> Box<dyn Attachment>;
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    classes_made: usize,
    /// The merges of the given unions, and those that the rounds found.
    pub merges: usize,
    pub rows_made: usize,
    /// The rows that were subsumed, and the table entries that were added or given a new output.
    pub edits: usize,
    /// Of rows and table entries.
    deletions: usize,
    /// The folds that would have joined constants that are equal but not the same.
    pub skipped_folds: u64,
    /// The child slots of the closure's rows, dropped ones included.
    slots: usize,
    /// Every class with a row below this has an id.
    named_rows: usize,
    /// The ids that had been issued at the last update of the index.
    indexed_ids: usize,
}

impl EGraph {
    /// An empty e-graph in which the order of these operators' children means nothing.
    pub fn new(commutative: &[Value], workers: Workers) -> Result<Self> {
        let mut operators = Operators::default();
        let ids = commutative.iter().map(|value| Ok(operators.intern(value)?.0));
        let image = without_rows(&ids.collect::<Result<Vec<u32>>>()?, &workers)?;
        Self::from_image(&image, operators, workers)
    }

    /// An e-graph with the rows, class ids and costs of `image`, whose operator ids are those of
    /// `operators`. Equal rows merge at a rebuild.
    pub fn from_image(image: &Image, operators: Operators, workers: Workers) -> Result<Self> {
        let mut closure = Closure::new(Hasher::random());
        closure.load(image, &[], &workers, &mut || false)?;
        let leads = |row: usize| closure.parent(Row::from_index(row)).index() == row;
        let classes = image.eclasses().iter().enumerate();
        let least = memory::collected(
            classes.map(|(row, &id)| if leads(row) { ClassId(id) } else { ClassId::NONE }),
        )?;
        let mut graph = Self {
            closure,
            ids: ClassIds::of(image)?,
            classes: Classes { least, ..Classes::default() },
            costs: Costs::of(image)?,
            first_rows: reach::FirstRows::default(),
            given_rows: memory::collected((0..image.num_rows()).map(Row::from_index))?,
            hidden: Hidden::default(),
            operators,
            commutative: without_rows(image.commutative(), &workers)?,
            folds: Folds::default(),
            functions: HashMap::new(),
            tables: Tables::default(),
            index: Arc::default(),
            snapshot: Snapshot::default(),
            counts: Counts {
                classes_made: image.num_classes(),
                slots: image.children().len(),
                named_rows: image.num_rows(),
                ..Counts::default()
            },
            contradiction: Contradiction::None,
            log: None,
            rules: None,
            is_in_run: false,
            is_in_iteration: false,
            budget: Budget::default(),
            blamed: None,
            leaders: Vec::new(),
            workers,
        };
        graph.find_constants()?;
        Ok(graph)
    }

    /// A copy that behaves as the original does from here on.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            closure: self.closure.try_clone()?,
            ids: self.ids.try_clone()?,
            classes: self.classes.try_clone()?,
            costs: self.costs.try_clone()?,
            first_rows: reach::FirstRows::default(),
            given_rows: memory::copied(&self.given_rows)?,
            hidden: self.hidden.clone(),
            operators: self.operators.clone(),
            commutative: self.commutative.clone(),
            folds: self.folds.clone(),
            functions: self.functions.clone(),
            tables: self.tables.clone(),
            index: Arc::clone(&self.index),
            snapshot: self.snapshot.clone(),
            contradiction: self.contradiction.clone(),
            log: self.log.clone(),
            rules: self.rules.as_ref().map(|rules| rules.copy()),
            is_in_run: false,
            is_in_iteration: false,
            budget: Budget::default(),
            leaders: Vec::new(),
            ..*self
        })
    }

    /// The values that the operator ids stand for.
    #[inline]
    pub fn operators(&self) -> &Operators {
        &self.operators
    }

    /// Likewise, to add more.
    #[inline]
    pub fn operators_mut(&mut self) -> &mut Operators {
        &mut self.operators
    }

    /// Names the operators of the starting image, in a graph that was made without them. A large
    /// image may have millions, which only folding, analyses and terms need.
    pub fn set_operators(&mut self, operators: Operators) -> Result<()> {
        self.operators = operators;
        self.find_constants()
    }

    /// Lets rules' expressions call `function` by this name.
    pub fn set_function(&mut self, name: &str, function: Arc<dyn Function>) {
        self.functions.insert(name.into(), function);
    }

    pub(crate) fn function(&self, name: &str) -> Result<&dyn Function> {
        match self.functions.get(name) {
            Some(function) => Ok(&**function),
            None => refuse!(
                "`{name}` is no operator of expressions, and none of the graph's `functions`"
            ),
        }
    }

    /// Whether any constant, or any value of the analysis, is an [`Object`](crate::Object).
    pub(crate) fn has_objects(&self) -> bool {
        let is_object = |op| matches!(self.operators.value(OpId(op)), Value::Object(_));
        self.classes.analyser.as_ref().is_some_and(|analyser| analyser.values.has_objects)
            || self.classes.constants.operators().any(is_object)
    }

    /// Visits each value that the graph itself holds, for a garbage collector.
    #[doc(hidden)]
    pub fn visit_values(&self, visit: &mut dyn FnMut(&Value)) {
        self.operators.iter().for_each(|(_, value)| visit(value));
        self.classes.analyser.iter().flat_map(|analyser| analyser.values.iter()).for_each(visit);
    }

    /// The rows that no rebuild has dropped.
    pub fn num_rows(&self) -> usize {
        self.closure.num_rows() - self.closure.tally().dropped_rows
    }

    /// The classes that aren't known to be equal.
    pub fn num_classes(&self) -> usize {
        self.counts.classes_made - self.counts.merges
    }

    /// The least id known to equal `id`, or None if `id` names no class.
    #[inline]
    pub fn find(&self, id: ClassId) -> Option<ClassId> {
        self.leader(id).map(|leader| self.id_of(leader))
    }

    /// As [`find`](Self::find), with an error if `id` names no class.
    pub(crate) fn known(&self, id: ClassId) -> Result<ClassId> {
        match self.find(id) {
            Some(found) => Ok(found),
            None => refuse!("class {} has no row in this graph", id.0),
        }
    }

    /// The rows that were ever added, dropped ones included, but not those of the starting image.
    pub fn rows_made(&self) -> usize {
        self.counts.rows_made
    }

    /// Grows with every change: to rows, classes, table entries, or what is subsumed.
    #[inline]
    pub fn version(&self) -> usize {
        self.counts.rows_made + self.counts.merges + self.counts.edits + self.counts.deletions
    }

    pub(crate) fn counts(&self) -> Counts {
        self.counts
    }

    #[inline]
    pub(crate) fn is_commutative(&self, op: u32) -> bool {
        self.commutative.is_commutative(op)
    }

    pub(crate) fn workers(&self) -> Workers {
        self.workers
    }

    pub(crate) fn replace_workers(&mut self, workers: Workers) -> Workers {
        std::mem::replace(&mut self.workers, workers)
    }

    #[inline]
    pub(crate) fn closure(&self) -> &Closure {
        &self.closure
    }

    #[inline]
    pub(crate) fn new_row<'a>(&self, op: u32, children: &'a [Leader]) -> NewRow<'a> {
        NewRow { op, commutative: self.is_commutative(op), children }
    }

    #[inline]
    pub(crate) fn leader(&self, id: ClassId) -> Option<Leader> {
        let entry = self.ids.row(id)?;
        let mut row = entry.get();
        if self.classes.least[row.index()] == ClassId::NONE {
            row = self.closure.find(row).row();
            entry.set(row);
        }
        Some(row.as_leader())
    }

    /// The leader for an id that is known to have been issued.
    #[inline]
    pub(crate) fn leader_of_id(&self, id: u32) -> Leader {
        self.leader(ClassId(id)).unwrap_or_default()
    }

    /// The leaders for ids that are known to have been issued.
    pub(crate) fn leaders_of_ids(&self, ids: &[u32], leaders: &mut [Leader]) {
        let least = &self.classes.least[..];
        self.ids
            .rows_of(ids, bytemuck::cast_slice_mut(leaders), |row| memory::prefetch(least, row));
        for (leader, &id) in leaders.iter_mut().zip(ids) {
            if least[leader.index()] == ClassId::NONE {
                *leader = self.leader_of_id(id);
            }
        }
    }

    /// The row's parent in the union-find, which is usually its leader. It prefetches the entry
    /// of `least` by which [`confirm_leaders`](Self::confirm_leaders) checks that.
    #[inline]
    pub(crate) fn likely_leader(&self, row: Row) -> Leader {
        let parent = self.closure.parent(row);
        memory::prefetch(&self.classes.least, parent);
        parent.as_leader()
    }

    /// Corrects some [likely leaders](Self::likely_leader), and passes over NONE.
    pub(crate) fn confirm_leaders(&self, leaders: &mut [Leader]) {
        let least = &self.classes.least[..];
        let mut wrong = ShortList::<u32, MATCH_GROUP>::default();
        for (index, leader) in (0..).zip(&*leaders) {
            wrong.push_if(least.get(leader.index()) == Some(&ClassId::NONE), index);
        }
        let wrong = wrong.take();
        wrong.iter().for_each(|&index| self.closure.prefetch_row(leaders[index as usize]));
        for &index in wrong {
            leaders[index as usize] = self.leader_of(leaders[index as usize].row());
        }
    }

    #[inline(always)]
    pub(crate) fn leader_of(&self, row: Row) -> Leader {
        let parent = self.closure.parent(row);
        match self.classes.least[parent.index()] {
            ClassId::NONE => self.closure.find(row),
            _ => parent.as_leader(),
        }
    }

    #[inline]
    fn id_of(&self, leader: Leader) -> ClassId {
        self.classes.least[leader.index()]
    }

    #[inline]
    fn class_of(&self, row: Row) -> ClassId {
        self.id_of(self.leader_of(row))
    }

    #[inline]
    fn representative(&self, id: ClassId) -> ClassId {
        self.id_of(self.leader_of_id(id.0))
    }

    /// The place of the first of `ids` that names no class.
    fn first_unknown(&self, ids: &[u32]) -> Option<usize> {
        ids.iter().position(|&id| self.ids.row(ClassId(id)).is_none())
    }
}

fn without_rows(commutative: &[u32], workers: &Workers) -> Result<Image> {
    let commutative = memory::copied(commutative)?;
    Image::new(Columns { child_offsets: vec![0], commutative, ..Columns::default() }, workers)
}
