//! Interned names.

use std::hash::{BuildHasher, Hasher};

use hashbrown::{DefaultHashBuilder, HashTable};

/// A name, by the order in which a program first read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Symbol(u32);

impl Symbol {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Every name that a program has read. `pop` forgets none.
#[derive(Default)]
pub(crate) struct Symbols {
    /// The names, end to end.
    text: String,
    /// Each symbol, with its name's range in `text`.
    table: HashTable<(Symbol, usize, usize)>,
    hasher: DefaultHashBuilder,
}

impl Symbols {
    #[inline]
    pub fn intern(&mut self, name: &str) -> Symbol {
        self.find(name).unwrap_or_else(|| self.add(name))
    }

    fn add(&mut self, name: &str) -> Symbol {
        let Self { text, table, hasher } = self;
        let entry = (Symbol(table.len() as u32), text.len(), text.len() + name.len());
        text.push_str(name);
        let hash = |&(_, start, end): &(Symbol, usize, usize)| hash_name(hasher, &text[start..end]);
        table.insert_unique(hash(&entry), entry, hash);
        entry.0
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<Symbol> {
        let text = self.text.as_bytes();
        let is_it =
            |&(_, start, end): &(Symbol, usize, usize)| text[start..end] == *name.as_bytes();
        self.table.find(hash_name(&self.hasher, name), is_it).map(|entry| entry.0)
    }
}

#[inline]
fn hash_name(hasher: &DefaultHashBuilder, name: &str) -> u64 {
    let mut hasher = hasher.build_hasher();
    hasher.write(name.as_bytes());
    hasher.finish()
}

/// Something for each symbol, which is the default until it is set.
#[derive(Clone, Default)]
pub(crate) struct BySymbol<T>(Vec<T>);

impl<T: Copy + Default> BySymbol<T> {
    pub fn get(&self, symbol: Symbol) -> T {
        self.0.get(symbol.index()).copied().unwrap_or_default()
    }

    pub fn set(&mut self, symbol: Symbol, value: T) {
        if self.0.len() <= symbol.index() {
            self.0.resize(symbol.index() + 1, T::default());
        }
        self.0[symbol.index()] = value;
    }
}
