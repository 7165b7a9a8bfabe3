//! A list on the stack, for the items of one batch.

pub(crate) struct ShortList<T, const CAPACITY: usize> {
    items: [T; CAPACITY],
    len: usize,
}

impl<T: Copy + Default, const CAPACITY: usize> Default for ShortList<T, CAPACITY> {
    fn default() -> Self {
        Self { items: [T::default(); CAPACITY], len: 0 }
    }
}

impl<T, const CAPACITY: usize> ShortList<T, CAPACITY> {
    /// Appends `item` if `keep`, with no branch to mispredict. There must be room either way.
    #[inline]
    pub fn push_if(&mut self, keep: bool, item: T) {
        self.items[self.len] = item;
        self.len += usize::from(keep);
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        self.push_if(true, item);
    }

    /// Replaces the contents. The items must fit.
    #[inline]
    pub fn refill(&mut self, items: impl Iterator<Item = T>) {
        self.len = items.fold(0, |len, item| {
            self.items[len] = item;
            len + 1
        });
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Empties the list, and lends what it held.
    #[inline]
    pub fn take(&mut self) -> &[T] {
        &self.items[..std::mem::take(&mut self.len)]
    }
}
