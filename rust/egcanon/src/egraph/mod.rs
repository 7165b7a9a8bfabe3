//! An e-graph that grows, on the same rounds as a bulk run.

mod batch;
mod class_ids;
mod costs;

pub use self::batch::Batch;
use self::class_ids::ClassIds;
use self::costs::Costs;
use crate::congruence::{Closure, NewRow};
use crate::error::{poll, refuse};
use crate::ids::{ClassId, Id, Leader, Row};
use crate::image::validate;
use crate::support::hash::Hasher;
use crate::tuning::ROWS_PER_POLL;
use crate::{Columns, Image, MAX_ID, Result, Stop, Workers, memory};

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
    /// For each leader, the least id in its class, and NONE for any other row. It is an eighth
    /// the size of the nodes, so asking it whether a row still leads seldom misses the cache.
    least: Vec<ClassId>,
    costs: Costs,
    /// The image that the graph started from, without its rows: it knows what commutes.
    operators: Image,
    classes_made: usize,
    /// The merges of the given unions, and those that the rounds found.
    merges: usize,
    slots_made: usize,
    /// The children of the row that is being added.
    leaders: Vec<Leader>,
    workers: Workers,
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
            least,
            costs: Costs::of(image)?,
            operators: without_rows(image.commutative(), &workers)?,
            classes_made: image.num_classes(),
            merges: 0,
            slots_made: image.children().len(),
            leaders: Vec::new(),
            workers,
        })
    }

    /// The rows that no rebuild has dropped.
    pub fn num_rows(&self) -> usize {
        self.closure.num_rows() - self.closure.tally().dropped_rows
    }

    /// The classes that aren't known to be equal.
    pub fn num_classes(&self) -> usize {
        self.classes_made - self.merges
    }

    /// Whether a rebuild has nothing to do.
    pub fn is_rebuilt(&self) -> bool {
        self.closure.is_settled()
    }

    /// The least id known to equal `id`, or None if `id` names no class.
    #[inline]
    pub fn find(&self, id: u32) -> Option<u32> {
        self.leader(ClassId(id)).map(|leader| self.least[leader.index()].0)
    }

    #[inline]
    fn leader(&self, id: ClassId) -> Option<Leader> {
        let entry = self.ids.row(id)?;
        let mut row = entry.get();
        if self.least[row.index()] == ClassId::NONE {
            row = self.closure.find(row).row();
            entry.set(row);
        }
        Some(row.as_leader())
    }

    #[inline]
    fn class_of(&self, row: Row) -> ClassId {
        match self.least[self.closure.parent(row).index()] {
            ClassId::NONE => self.least[self.closure.find(row).index()],
            id => id,
        }
    }

    /// The class of the row with this operator and children, which is added if it is new.
    /// An old row keeps the lesser cost. Pending unions are rebuilt first, so no equal is missed.
    pub fn add(&mut self, op: u32, children: &[u32], cost: f64) -> Result<u32> {
        if let Some(place) =
            children.iter().position(|&child| self.ids.row(ClassId(child)).is_none())
        {
            refuse!("children[{place}] names class {}, which has no row", children[place]);
        }
        if cost.is_nan() {
            refuse!("cost is nan, but a cost must be a number");
        }
        if op > MAX_ID {
            refuse!("op is {op}, but ids run from 0 to {MAX_ID}");
        }
        self.rebuild(&mut || false)?;
        self.make_room(children.len())?;
        for &child in children {
            self.leaders.push(self.leader(ClassId(child)).unwrap_or_default());
        }
        Ok(self.insert(op, cost).0)
    }

    /// Makes room for one more row.
    #[inline]
    fn make_room(&mut self, slots: usize) -> Result<()> {
        self.leaders.clear();
        validate::size(self.closure.num_rows() + 1, self.slots_made + slots)?;
        self.closure.reserve(1, slots, &self.workers)?;
        self.ids.reserve(1)?;
        memory::reserve(&mut self.least, 1)?;
        self.costs.reserve(1)?;
        memory::reserve(&mut self.leaders, slots)
    }

    /// Finds or adds the row whose children are in `self.leaders`, and returns its class.
    #[inline]
    fn insert(&mut self, op: u32, cost: f64) -> ClassId {
        let commutative = self.operators.is_commutative(op);
        let row = self.closure.find_or_add(NewRow { op, commutative, children: &self.leaders });
        if row.index() < self.least.len() {
            self.costs.lower(row, cost);
            return self.class_of(row);
        }
        let id = self.ids.issue(row);
        self.least.push(id);
        self.costs.push(cost);
        self.classes_made += 1;
        self.slots_made += self.leaders.len();
        id
    }

    /// Makes two classes one, and says whether they were two. What follows waits for a rebuild.
    pub fn union(&mut self, a: u32, b: u32) -> Result<bool> {
        Ok(self.union_many(&[[a, b]])? == 1)
    }

    /// Applies each union, and returns how many classes merged. Bad input applies none.
    pub fn union_many(&mut self, unions: &[[u32; 2]]) -> Result<usize> {
        let ids = unions.as_flattened();
        if let Some(place) = ids.iter().position(|&id| self.ids.row(ClassId(id)).is_none()) {
            refuse!("unions[{}] names class {}, which has no row", place / 2, ids[place]);
        }
        let before = self.merges;
        for pair in unions {
            let [a, b] = [0, 1].map(|side| self.leader(ClassId(pair[side])).unwrap_or_default());
            if a != b
                && let Some((loser, winner)) = self.closure.unite_and_prefetch(a.row(), b.row())
            {
                pass_on_least(&mut self.least, loser, winner);
                self.merges += 1;
            }
        }
        Ok(self.merges - before)
    }

    /// Merges all that follows from the unions so far, and returns how many classes that was.
    /// After an interrupt the graph is sound, and another rebuild finishes the work.
    #[inline]
    pub fn rebuild(&mut self, stop: Stop) -> Result<usize> {
        if self.is_rebuilt() { Ok(0) } else { self.settle(stop) }
    }

    fn settle(&mut self, stop: Stop) -> Result<usize> {
        let before = self.merges;
        let mut work = 0;
        while !self.is_rebuilt() {
            if work >= ROWS_PER_POLL {
                poll(stop)?;
                work = 0;
            }
            let merged = |loser, leader| pass_on_least(&mut self.least, loser, leader);
            let counts = self.closure.settle_once(&self.workers, merged);
            self.merges += counts.merges;
            work += counts.examined;
        }
        Ok(self.merges - before)
    }

    /// Rebuilds, and gives the canonical image with these roots, and the row in it of each row
    /// that was ever added.
    pub fn to_image(&mut self, roots: &[u32], stop: Stop) -> Result<(Image, Vec<u32>)> {
        self.rebuild(stop)?;
        let mut columns = Columns { roots: memory::copied(roots)?, ..Columns::default() };
        for (place, root) in columns.roots.iter_mut().enumerate() {
            let Some(class) = self.find(*root) else {
                refuse!("roots[{place}] names class {root}, which has no row");
            };
            *root = class;
        }
        let rows = self.num_rows();
        let mut eclasses = memory::with_capacity(rows)?;
        columns.ops = memory::with_capacity(rows)?;
        columns.child_offsets = memory::with_capacity(rows + 1)?;
        columns.children =
            memory::with_capacity(self.slots_made - self.closure.tally().dropped_slots)?;
        columns.child_offsets.push(0);
        let mut row_map: Vec<u32> = bytemuck::cast_vec(self.closure.first_rows(&self.workers)?);
        for row in 0..row_map.len() {
            if row_map[row] as usize != row {
                row_map[row] = row_map[row_map[row] as usize];
                continue;
            }
            row_map[row] = columns.ops.len() as u32;
            let (op, leaders) = self.closure.row(Row::from_index(row));
            let start = columns.children.len();
            columns.children.extend(leaders.map(|leader| self.least[leader.index()].0));
            if self.operators.is_commutative(op) {
                columns.children[start..].sort_unstable();
            }
            columns.ops.push(op);
            columns.child_offsets.push(columns.children.len() as u32);
            eclasses.push(self.class_of(Row::from_index(row)).0);
        }
        columns.eclasses = Some(eclasses);
        columns.commutative = memory::copied(self.operators.commutative())?;
        columns.costs = self.costs.column(&row_map, rows)?;
        Ok((Image::trusted(columns, self.num_classes()), row_map))
    }
}

fn without_rows(commutative: &[u32], workers: &Workers) -> Result<Image> {
    let commutative = memory::copied(commutative)?;
    Image::new(Columns { child_offsets: vec![0], commutative, ..Columns::default() }, workers)
}

#[inline]
fn pass_on_least(least: &mut [ClassId], loser: Leader, leader: Leader) {
    let id = std::mem::replace(&mut least[loser.index()], ClassId::NONE);
    least[leader.index()] = least[leader.index()].min(id);
}
