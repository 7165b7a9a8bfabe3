//! The exchange format: columns of little-endian `u32`, each after its length.

use std::{fs, io};

pub type Column = Vec<u32>;

/// Rows in CSR form.
pub struct Rows {
    pub ops: Column,
    pub offsets: Column,
    pub children: Column,
}

impl Rows {
    pub fn count(&self) -> usize {
        self.ops.len()
    }

    pub fn children_of(&self, row: usize) -> &[u32] {
        &self.children[self.offsets[row] as usize..self.offsets[row + 1] as usize]
    }

    pub fn max_arity(&self) -> usize {
        (0..self.count()).map(|row| self.children_of(row).len()).max().unwrap_or(0)
    }
}

pub fn read<const N: usize>(path: &str) -> io::Result<[Column; N]> {
    let bytes = fs::read(path)?;
    let mut words = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
    let mut columns = Vec::new();
    while let Some(length) = words.next() {
        columns.push(words.by_ref().take(length as usize).collect());
    }
    columns.try_into().map_err(|_| io::Error::other(format!("{path} must hold {N} columns")))
}

pub fn write(path: &str, columns: &[Column]) -> io::Result<()> {
    let mut bytes = Vec::new();
    for column in columns {
        bytes.extend((column.len() as u32).to_le_bytes());
        bytes.extend(column.iter().flat_map(|word| word.to_le_bytes()));
    }
    fs::write(path, bytes)
}
