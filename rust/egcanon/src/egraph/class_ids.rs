//! Hands out class ids to a growing e-graph, and finds a row of the class that an id names.

use hashbrown::HashMap;

use crate::error::refuse;
use crate::ids::{ClassId, Id, Row};
use crate::support::word::Word;
use crate::tuning::DIRECT_IDS_PER_ROW;
use crate::{Error, Image, MAX_ID, MAX_ROWS, Result, memory};

pub(crate) enum ClassIds {
    /// A row for each id, or NONE. New ids go on the end.
    Direct(Vec<Word<Row>>),
    /// New ids count up from the largest, and wrap around past those in use.
    Sparse { rows: HashMap<ClassId, Word<Row>>, next: u32, largest: u32 },
}

impl ClassIds {
    pub fn of(image: &Image) -> Result<Self> {
        let dense = image.dense()?;
        let classes = image.eclasses().iter().copied().map(ClassId).zip((0..).map(Row));
        if dense.ids.is_none() {
            let rows = memory::collected((0..dense.bound).map(|_| Word::new(Row::NONE)))?;
            classes.for_each(|(id, row)| rows[id.index()].set(row));
            return Ok(Self::Direct(rows));
        }
        let last = image.eclasses().iter().copied().max().unwrap_or_default();
        Self::sparse(image.num_classes(), classes, last)
    }

    /// The row that stands for `id`. Any other row of its class may be put in its place.
    #[inline]
    pub fn row(&self, id: ClassId) -> Option<&Word<Row>> {
        match self {
            Self::Direct(rows) => rows.get(id.index()).filter(|row| row.get() != Row::NONE),
            Self::Sparse { rows, .. } => rows.get(&id),
        }
    }

    /// The row for each of some ids that were issued. `prefetch` is shown each.
    #[inline]
    pub fn rows_of(&self, ids: &[u32], found: &mut [Row], prefetch: impl Fn(Row)) {
        let ids = found.iter_mut().zip(ids);
        match self {
            Self::Direct(rows) => ids.for_each(|(row, &id)| {
                *row = rows[id as usize].get();
                prefetch(*row);
            }),
            Self::Sparse { rows, .. } => ids.for_each(|(row, &id)| *row = rows[&ClassId(id)].get()),
        }
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(match self {
            Self::Direct(rows) => Self::Direct(Word::copies(rows)?),
            Self::Sparse { rows, next, .. } => Self::sparse(rows.len(), self.entries(), *next)?,
        })
    }

    fn sparse(
        len: usize,
        entries: impl Iterator<Item = (ClassId, Row)>,
        next: u32,
    ) -> Result<Self> {
        let mut rows = HashMap::new();
        rows.try_reserve(len).map_err(|_| Error::OutOfMemory)?;
        rows.extend(entries.map(|(id, row)| (id, Word::new(row))));
        let largest = rows.keys().max().map_or(0, |id: &ClassId| id.0);
        Ok(Self::Sparse { rows, next, largest })
    }

    fn entries(&self) -> Box<dyn Iterator<Item = (ClassId, Row)> + '_> {
        match self {
            Self::Direct(rows) => {
                let entries = (0..).map(ClassId).zip(rows.iter().map(Word::get));
                Box::new(entries.filter(|&(_, row)| row != Row::NONE))
            }
            Self::Sparse { rows, .. } => Box::new(rows.iter().map(|(&id, row)| (id, row.get()))),
        }
    }

    /// Every id in use, ascending.
    pub fn issued(&self) -> Result<Vec<ClassId>> {
        let mut ids = memory::with_capacity(self.len())?;
        ids.extend(self.entries().map(|(id, _)| id));
        ids.sort_unstable();
        Ok(ids)
    }

    /// These ids, and further ones that were merged into them.
    pub fn with_aliases(&self, aliases: &[(ClassId, Row)]) -> Result<Self> {
        let entries = || self.entries().chain(aliases.iter().copied());
        let (len, last) = (entries().count(), entries().map(|(id, _)| id).max());
        let bound = last.map_or(0, |last| last.index() + 1);
        if bound > DIRECT_IDS_PER_ROW * len {
            return Self::sparse(len, entries(), bound as u32 - 1);
        }
        let rows = memory::collected((0..bound).map(|_| Word::new(Row::NONE)))?;
        entries().for_each(|(id, row)| rows[id.index()].set(row));
        Ok(Self::Direct(rows))
    }

    /// Whether the ids are dense enough to index an array.
    pub fn is_direct(&self) -> bool {
        matches!(self, Self::Direct(_))
    }

    /// At least as many as the ids in use.
    pub fn len(&self) -> usize {
        match self {
            Self::Direct(rows) => rows.len(),
            Self::Sparse { rows, .. } => rows.len(),
        }
    }

    /// Whether every id would be below this one, even if every row that fits got a new one.
    pub fn stays_below(&self, id: ClassId) -> bool {
        let largest = if let Self::Sparse { largest, .. } = self { *largest as usize } else { 0 };
        largest + 2 * self.len() + MAX_ROWS < id.index()
    }

    pub fn move_rows(&mut self, moved: impl Fn(Row) -> Row) {
        let update = |row: &Word<Row>| row.set(moved(row.get()));
        match self {
            Self::Direct(rows) => rows.iter().filter(|row| row.get() != Row::NONE).for_each(update),
            Self::Sparse { rows, .. } => rows.values().for_each(update),
        }
    }

    #[inline]
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        if self.len() + more > MAX_ID as usize {
            refuse!("this graph has used up its {MAX_ID} class ids; make a new one from its image");
        }
        match self {
            Self::Direct(rows) => memory::reserve(rows, more),
            Self::Sparse { rows, .. } => rows.try_reserve(more).map_err(|_| Error::OutOfMemory),
        }
    }

    /// Issues `count` consecutive ids, for which there must be room, and returns the first. They
    /// must [stay below](Self::stays_below) the largest possible, and then be given their rows.
    pub fn issue_many(&mut self, count: usize) -> ClassId {
        let Self::Direct(rows) = self else {
            return (0..count).map(|_| self.issue(Row(0))).min().unwrap_or_default();
        };
        let first = rows.len();
        rows.resize_with(first + count, || Word::new(Row(0)));
        ClassId::from_index(first)
    }

    /// An unused id for the class of a new row. There must be room for it.
    #[inline]
    pub fn issue(&mut self, row: Row) -> ClassId {
        match self {
            Self::Direct(rows) => {
                rows.push(Word::new(row));
                ClassId::from_index(rows.len() - 1)
            }
            Self::Sparse { rows, next, .. } => {
                while *next > MAX_ID || rows.contains_key(&ClassId(*next)) {
                    *next = next.wrapping_add(1);
                }
                rows.insert(ClassId(*next), Word::new(row));
                ClassId(*next)
            }
        }
    }
}
