//! The kinds of id inside the engine. Each is a `u32` in memory, so a column of the public API
//! becomes a column of typed ids with [`bytemuck::cast_slice`], at no cost.

use std::fmt::Debug;
use std::hash::Hash;

use bytemuck::{Pod, Zeroable};

/// What every kind of id can do.
pub(crate) trait Id: Pod + Ord + Hash + Debug + Default + Send + Sync {
    /// Stands for no id.
    const NONE: Self;

    #[inline]
    fn from_raw(raw: u32) -> Self {
        bytemuck::cast(raw)
    }

    #[inline]
    fn from_index(index: usize) -> Self {
        Self::from_raw(index as u32)
    }

    #[inline]
    fn raw(self) -> u32 {
        bytemuck::cast(self)
    }

    #[inline]
    fn index(self) -> usize {
        self.raw() as usize
    }
}

impl Id for u32 {
    const NONE: Self = u32::MAX;
}

/// Declares id types.
macro_rules! id_types {
    ($($(#[$doc:meta])* $visibility:vis $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
        #[repr(transparent)]
        $visibility struct $name(pub u32);

        impl Id for $name {
            const NONE: Self = Self(u32::MAX);
        }
    )*};
}

id_types! {
    /// An e-node, by its position in an image or in the order of adding.
    pub(crate) Row;
    /// The row at the root of a class's union-find tree, by which the closure knows that class.
    /// It stops leading when a union absorbs its class.
    pub(crate) Leader;
    /// Names a class of equal terms. It stays valid when its class is merged with another.
    pub ClassId;
    /// Names an operator, within one graph or image.
    pub OpId;
    /// Names one of a graph's tables.
    pub TableId;
    /// A class id that is small enough to index an array. Dense ids keep the order of class ids.
    pub(crate) DenseId;
    /// A child slot, as an entry in the parent list of the class that it holds. In a *narrow* row,
    /// of up to two children, it is `2 * row + position`. In a *wide* row it is the top bit and an
    /// index among the wide slots.
    pub(crate) Use;
}

impl Leader {
    #[inline]
    pub fn row(self) -> Row {
        Row(self.0)
    }
}

impl Row {
    /// This row, which the caller knows to be the root of its class.
    #[inline]
    pub fn as_leader(self) -> Leader {
        Leader(self.0)
    }
}

impl From<Leader> for Row {
    #[inline]
    fn from(leader: Leader) -> Self {
        leader.row()
    }
}

impl Use {
    const WIDE: u32 = 1 << 31;

    #[inline]
    pub fn narrow(row: Row, position: usize) -> Self {
        Self(2 * row.0 + position as u32)
    }

    #[inline]
    pub fn wide(slot: usize) -> Self {
        Self(slot as u32 | Self::WIDE)
    }

    /// False for a wide use, and for [`NONE`](Id::NONE).
    #[inline]
    pub fn is_narrow(self) -> bool {
        self.0 & Self::WIDE == 0
    }

    /// The row of a narrow use.
    #[inline]
    pub fn row(self) -> Row {
        Row(self.0 / 2)
    }

    /// Which child of its row a narrow use is.
    #[inline]
    pub fn position(self) -> usize {
        self.0 as usize % 2
    }

    /// The slot of a wide use.
    #[inline]
    pub fn wide_slot(self) -> usize {
        (self.0 & !Self::WIDE) as usize
    }
}
