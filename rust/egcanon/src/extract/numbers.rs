//! New numbers for some of a source's classes, in memory that follows how many they are.

use hashbrown::HashMap;

use crate::ids::{DenseId, Id};
use crate::tuning::NUMBERS_PER_HASHED;
use crate::{Error, Result, memory};

/// A hash map while few of many classes have a number, and a vector from then on.
pub(super) struct Numbers {
    bound: usize,
    few: HashMap<DenseId, DenseId>,
    many: Vec<DenseId>,
}

impl Numbers {
    /// For classes below `bound`.
    pub fn new(bound: usize) -> Result<Self> {
        let mut numbers = Self { bound, few: HashMap::new(), many: Vec::new() };
        if bound <= NUMBERS_PER_HASHED * NUMBERS_PER_HASHED {
            numbers.move_to_vector()?;
        }
        Ok(numbers)
    }

    #[inline]
    pub fn get(&self, class: DenseId) -> Option<DenseId> {
        match self.many.get(class.index()) {
            Some(&number) => (number != DenseId::NONE).then_some(number),
            None => self.few.get(&class).copied(),
        }
    }

    #[inline]
    pub fn insert(&mut self, class: DenseId, number: DenseId) -> Result<()> {
        if let Some(slot) = self.many.get_mut(class.index()) {
            *slot = number;
            return Ok(());
        }
        self.few.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
        self.few.insert(class, number);
        if self.few.len() * NUMBERS_PER_HASHED > self.bound {
            self.move_to_vector()?;
        }
        Ok(())
    }

    fn move_to_vector(&mut self) -> Result<()> {
        self.many = memory::filled(self.bound, DenseId::NONE)?;
        self.few.drain().for_each(|(class, number)| self.many[class.index()] = number);
        Ok(())
    }
}
