//! The types and literals of a file's classes, followed through every merge.

use hashbrown::HashMap;

use crate::ids::ClassId;

/// By representative, a class of the file that stands for all that has merged with it.
#[derive(Clone, Default)]
pub(super) struct Sorts {
    /// That class, and the number of its type.
    pub typed: HashMap<ClassId, (u32, u32)>,
    pub literals: HashMap<ClassId, u32>,
    /// Literals' classes that have met.
    pub joined: Vec<[u32; 2]>,
}

impl Sorts {
    pub fn merge(&mut self, kept: ClassId, absorbed: ClassId) {
        if let Some(typed) = self.typed.remove(&absorbed) {
            self.typed.entry(kept).or_insert(typed);
        }
        if let Some(literal) = self.literals.remove(&absorbed) {
            let first = *self.literals.entry(kept).or_insert(literal);
            self.joined.extend((first != literal).then_some([first, literal]));
        }
    }

    /// A typed class of the file from each side, if their types differ.
    pub fn mismatch(&self, a: ClassId, b: ClassId) -> Option<[u32; 2]> {
        let ((a, type_of_a), (b, type_of_b)) = (self.typed.get(&a)?, self.typed.get(&b)?);
        (type_of_a != type_of_b).then_some([*a, *b])
    }
}
