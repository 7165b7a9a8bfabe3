//! An e-graph that grows, on the same rounds as a bulk run.
//!
//! Inside, a class goes by its leader, and which row leads or survives can depend on a race between
//! threads. Nothing that a user sees does: a class is known by its least id, ids are issued in the
//! order of the rows, and of equal rows the first stands for all.

mod adding;
mod analysis;
pub mod arithmetic;
mod batch;
mod class_ids;
mod classes;
mod costs;
mod export;
mod facts;
mod merging;
pub(crate) mod proof_log;
mod queries;
mod reclaim;
mod row_map;
mod sorts;
mod staged;

use hashbrown::HashSet;

pub use self::analysis::{Analysis, Folder};
pub use self::batch::Batch;
use self::class_ids::ClassIds;
use self::classes::Classes;
use self::costs::Costs;
pub use self::export::Saved;
pub(crate) use self::merging::Cause;
use self::proof_log::Log;
use crate::congruence::{Closure, NewRow};
use crate::ids::{ClassId, Id, Leader, Row};
use crate::matching::Index;
use crate::support::hash::Hasher;
use crate::support::short_list::ShortList;
use crate::tuning::MATCH_GROUP;
use crate::{Columns, Image, Result, Workers, memory};

/// A hash-consed e-graph that takes rows and unions in any order. A rebuild costs what changed.
///
/// ```
/// let mut graph = egcanon::EGraph::new(&[], egcanon::Workers::default())?;
/// let (a, b) = (graph.add(0, &[], 1.0)?, graph.add(1, &[], 1.0)?);
/// let (fa, fb) = (graph.add(2, &[a], 1.0)?, graph.add(2, &[b], 1.0)?);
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
    /// The rows that the starting image or a caller gave, as opposed to a rule or a fold.
    given_rows: Vec<Row>,
    /// The rows that never match. A row that equals one of them joins it at the end of a rebuild.
    subsumed: HashSet<Row>,
    /// The pairs of equal rows that `subsumed` has been passed along.
    subsumed_pairs: usize,
    /// The image that the graph started from, without its rows: it knows what commutes.
    operators: Image,
    counts: Counts,
    /// Kept between saturations, so that the next one can start from what changed.
    index: Option<Index>,
    is_saturating: bool,
    log: Option<Box<Log>>,
    /// The children of the row that is being added.
    leaders: Vec<Leader>,
    workers: Workers,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    classes_made: usize,
    /// The merges of the given unions, and those that the rounds found.
    merges: usize,
    rows_made: usize,
    /// The child slots of the closure's rows, dropped ones included.
    slots: usize,
    /// Every class with a row below this has an id.
    named_rows: usize,
}

impl EGraph {
    /// An empty e-graph in which the order of these operators' children means nothing.
    pub fn new(commutative: &[u32], workers: Workers) -> Result<Self> {
        Self::from_image(&without_rows(commutative, &workers)?, workers)
    }

    /// An e-graph with the rows, class ids and costs of `image`. Equal rows merge at a rebuild.
    pub fn from_image(image: &Image, workers: Workers) -> Result<Self> {
        let mut closure = Closure::new(Hasher::random());
        closure.load(image, &[], &workers, &mut || false)?;
        let leads = |row: usize| closure.parent(Row::from_index(row)).index() == row;
        let classes = image.eclasses().iter().enumerate();
        let least = memory::collected(
            classes.map(|(row, &id)| if leads(row) { ClassId(id) } else { ClassId::NONE }),
        )?;
        Ok(Self {
            closure,
            ids: ClassIds::of(image)?,
            classes: Classes { least, ..Classes::default() },
            costs: Costs::of(image)?,
            given_rows: memory::collected((0..image.num_rows()).map(Row::from_index))?,
            subsumed: HashSet::new(),
            subsumed_pairs: 0,
            operators: without_rows(image.commutative(), &workers)?,
            counts: Counts {
                classes_made: image.num_classes(),
                slots: image.children().len(),
                named_rows: image.num_rows(),
                ..Counts::default()
            },
            index: None,
            is_saturating: false,
            log: None,
            leaders: Vec::new(),
            workers,
        })
    }

    /// A copy that behaves as the original does from here on.
    pub fn try_clone(&self) -> Result<Self> {
        let mut classes = self.classes.try_clone()?;
        classes.facts.iter_mut().for_each(|facts| (facts.touched, facts.row_limit) = (None, None));
        classes.changes = classes.changes.filter(|_| self.index.is_some());
        Ok(Self {
            closure: self.closure.try_clone()?,
            ids: self.ids.try_clone()?,
            classes,
            costs: self.costs.try_clone()?,
            given_rows: memory::copied(&self.given_rows)?,
            subsumed: self.subsumed.clone(),
            operators: self.operators.clone(),
            index: self.index.clone(),
            is_saturating: false,
            log: self.log.clone(),
            leaders: Vec::new(),
            ..*self
        })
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
    pub fn find(&self, id: u32) -> Option<u32> {
        self.leader(ClassId(id)).map(|leader| self.id_of(leader).0)
    }

    /// The rows that were ever added, dropped ones included, but not those of the starting image.
    pub fn rows_made(&self) -> usize {
        self.counts.rows_made
    }

    /// Grows with every row that is added and every merge.
    pub(crate) fn version(&self) -> usize {
        self.counts.rows_made + self.counts.merges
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
        NewRow { op, commutative: self.operators.is_commutative(op), children }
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

    /// A row of this one's class that is usually its leader. What tells is prefetched.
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
