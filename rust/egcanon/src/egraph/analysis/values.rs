//! Numbers an analysis's values, so that each distinct call of it is made once.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::Analysis;
use crate::ids::Id;
use crate::{Result, Value, memory};

/// A value goes by its place in `values`, which the rest of the engine calls its word.
#[derive(Clone)]
pub(in crate::egraph) struct Values {
    analysis: Arc<dyn Analysis>,
    values: Vec<Value>,
    words: HashTable<(u64, u32)>,
    hasher: DefaultHashBuilder,
    /// By an operator and up to two children, with NONE for those that it lacks.
    made: HashMap<[u32; 3], u32>,
    made_wide: HashMap<(u32, Vec<u32>), u32>,
    merged: HashMap<[u32; 2], u32>,
    pub has_objects: bool,
}

impl Values {
    pub fn new(analysis: Arc<dyn Analysis>) -> Self {
        let (values, words, hasher, made, made_wide, merged, has_objects) = Default::default();
        Self { analysis, values, words, hasher, made, made_wide, merged, has_objects }
    }

    pub fn get(&self, word: u32) -> Option<&Value> {
        self.values.get(word as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Value> {
        self.values.iter()
    }

    /// The values and results that are kept.
    pub fn size(&self) -> usize {
        self.values.len() + self.made.len() + self.made_wide.len() + self.merged.len()
    }

    fn intern(&mut self, value: Value) -> Result<u32> {
        let hash = self.hasher.hash_one(&value);
        let is_it =
            |&(other, word): &(u64, u32)| other == hash && self.values[word as usize] == value;
        if let Some(&(_, word)) = self.words.find(hash, is_it) {
            return Ok(word);
        }
        let word = self.values.len() as u32;
        self.has_objects |= matches!(value, Value::Object(_));
        memory::push(&mut self.values, value)?;
        self.words.insert_unique(hash, (hash, word), |&(hash, _)| hash);
        Ok(word)
    }

    /// A row's value. `name` is the operator with the id `op`.
    #[inline]
    pub fn make(&mut self, op: u32, name: &Value, children: &[u32]) -> Result<u32> {
        let child = |position: usize| children.get(position).copied().unwrap_or(u32::NONE);
        let (key, is_wide) = ([op, child(0), child(1)], children.len() > 2);
        let known = if is_wide {
            self.made_wide.get(&(op, children.to_vec()))
        } else {
            self.made.get(&key)
        };
        if let Some(&word) = known {
            return Ok(word);
        }
        let values: Vec<Value> =
            children.iter().map(|&word| self.values[word as usize].clone()).collect();
        let word = self.intern(self.analysis.make(name, &values)?)?;
        if is_wide {
            self.made_wide.insert((op, children.to_vec()), word)
        } else {
            self.made.insert(key, word)
        };
        Ok(word)
    }

    /// The join of two values, either of which may be NONE. It is `a` or `b` if it equals one.
    #[inline]
    pub fn merge(&mut self, a: u32, b: u32) -> Result<u32> {
        if a == b || a.max(b) == u32::NONE {
            return Ok(a.min(b));
        } else if let Some(&word) = self.merged.get(&[a, b]) {
            return Ok(word);
        }
        let value = self.analysis.merge(&self.values[a as usize], &self.values[b as usize])?;
        let equals = |word: u32| self.analysis.are_equal(&self.values[word as usize], &value);
        let word = if equals(a)? {
            a
        } else if equals(b)? {
            b
        } else {
            self.intern(value)?
        };
        self.merged.insert([a, b], word);
        Ok(word)
    }

    /// Forgets every result, and every value but those of `used`. Returns each old word's new one.
    pub fn collect(&mut self, used: impl Iterator<Item = u32>) -> Result<Vec<u32>> {
        let (mut new_words, mut kept) = (memory::filled(self.values.len(), u32::NONE)?, 0);
        used.filter(|&word| word != u32::NONE).for_each(|word| new_words[word as usize] = 0);
        for word in new_words.iter_mut().filter(|word| **word != u32::NONE) {
            (*word, kept) = (kept, kept + 1);
        }
        let mut is_kept = new_words.iter().map(|&word| word != u32::NONE);
        self.values.retain(|_| is_kept.next() == Some(true));
        self.words.retain(|(_, word)| {
            *word = new_words[*word as usize];
            *word != u32::NONE
        });
        (self.made, self.made_wide, self.merged) = Default::default();
        Ok(new_words)
    }
}
