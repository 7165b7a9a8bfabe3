//! Hands out class ids to a growing e-graph, and finds a row of the class that an id names.

use hashbrown::HashMap;

use crate::ids::{ClassId, Id, Row};
use crate::support::word::Word;
use crate::{Error, Image, MAX_ID, Result, memory};

pub(crate) enum ClassIds {
    /// A row for each id, or NONE. New ids go on the end.
    Direct(Vec<Word<Row>>),
    /// New ids count up from the largest, and wrap around past those in use.
    Sparse { rows: HashMap<ClassId, Word<Row>>, next: u32 },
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
        let mut rows = HashMap::new();
        rows.try_reserve(image.num_classes()).map_err(|_| Error::OutOfMemory)?;
        classes.for_each(|(id, row)| _ = rows.entry(id).or_insert(Word::new(row)));
        Ok(Self::Sparse { rows, next: dense.to_public(dense.bound as u32 - 1) })
    }

    /// The row that stands for `id`. Any other row of its class may be put in its place.
    #[inline]
    pub fn row(&self, id: ClassId) -> Option<&Word<Row>> {
        match self {
            Self::Direct(rows) => rows.get(id.index()).filter(|row| row.get() != Row::NONE),
            Self::Sparse { rows, .. } => rows.get(&id),
        }
    }

    #[inline]
    pub fn reserve(&mut self, more: usize) -> Result<()> {
        match self {
            Self::Direct(rows) => memory::reserve(rows, more),
            Self::Sparse { rows, .. } => rows.try_reserve(more).map_err(|_| Error::OutOfMemory),
        }
    }

    /// An unused id for the class of a new row. There must be room for it.
    #[inline]
    pub fn issue(&mut self, row: Row) -> ClassId {
        match self {
            Self::Direct(rows) => {
                rows.push(Word::new(row));
                ClassId::from_index(rows.len() - 1)
            }
            Self::Sparse { rows, next } => {
                while *next > MAX_ID || rows.contains_key(&ClassId(*next)) {
                    *next = next.wrapping_add(1);
                }
                rows.insert(ClassId(*next), Word::new(row));
                ClassId(*next)
            }
        }
    }
}
