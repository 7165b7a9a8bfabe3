//! The types and literals of a file's classes, followed through every merge.

use hashbrown::HashMap;

use crate::{ClassId, Error, Result};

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

    /// Refuses unions of representatives that would join two types.
    pub fn check(&self, unions: impl Iterator<Item = [ClassId; 2]>) -> Result<()> {
        match first_clash(
            unions,
            |class| self.typed.contains_key(&class),
            |a, b| self.mismatch(a, b),
        ) {
            Some((place, classes)) => Err(Error::TypeMismatch { classes, by_rule: false, place }),
            None => Ok(()),
        }
    }

    /// A typed class of the file from each side, if their types differ.
    pub fn mismatch(&self, a: ClassId, b: ClassId) -> Option<[u32; 2]> {
        let ((a, type_of_a), (b, type_of_b)) = (self.typed.get(&a)?, self.typed.get(&b)?);
        (type_of_a != type_of_b).then_some([*a, *b])
    }
}

/// Refuses unions of an image's classes that would join two types, directly or by way of classes
/// that have none. `typed` has pairs of a class and the number of its type.
pub fn check_types(unions: &[[u32; 2]], typed: &[[u32; 2]]) -> Result<()> {
    let typed = typed.iter().map(|&[class, number]| (ClassId(class), (class, number))).collect();
    Sorts { typed, ..Sorts::default() }.check(unions.iter().map(|pair| pair.map(ClassId)))
}

/// The first union that would join two marked classes that `clash`, directly or by way of the
/// unions before it.
pub(super) fn first_clash<T>(
    unions: impl Iterator<Item = [ClassId; 2]>,
    is_marked: impl Fn(ClassId) -> bool,
    clash: impl Fn(ClassId, ClassId) -> Option<T>,
) -> Option<(usize, T)> {
    // A union-find in which a marked class stays the root.
    let mut parents: HashMap<ClassId, ClassId> = HashMap::new();
    for (place, pair) in unions.enumerate() {
        let [a, b] = pair.map(|mut id| {
            while let Some(&parent) = parents.get(&id) {
                let grandparent = parents.get(&parent).copied().unwrap_or(parent);
                parents.insert(id, grandparent);
                id = grandparent;
            }
            id
        });
        if let Some(found) = clash(a, b) {
            return Some((place, found));
        }
        if a != b {
            let (root, other) = if is_marked(a) { (a, b) } else { (b, a) };
            parents.insert(other, root);
        }
    }
    None
}
