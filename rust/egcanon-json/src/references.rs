//! Children's names, kept compactly until every node is known.

use egcanon::{Error, memory};

use crate::Strings;

const MAX_INLINE: usize = 11;
const LONG_NODE: u32 = 0xFE << 24;
const CLASS: u32 = 0xFF << 24;

/// A name of up to 11 bytes with its length in the last byte, or else a marker and a number.
/// Most node ids are that short, and are then compared without a visit to their text.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, packed(4))]
pub(crate) struct Key {
    pub low: u64,
    pub high: u32,
}

impl Key {
    #[inline]
    pub fn inline(name: &str) -> Option<Self> {
        let (bytes, len) = (name.as_bytes(), name.len());
        // Two overlapping loads, since a copy of unknown length is a call.
        let widen = |word: &[u8; 4]| u64::from(u32::from_le_bytes(*word));
        let (low, rest) = match (bytes.first_chunk(), bytes.first_chunk(), bytes.last_chunk()) {
            _ if len > MAX_INLINE => return None,
            (Some(&low), _, Some(last)) => {
                (u64::from_le_bytes(low), widen(last) >> (8 * (12 - len)))
            }
            (_, Some(first), Some(last)) => (widen(first) | widen(last) << (8 * (len - 4)), 0),
            _ => (bytes.iter().rfold(0, |low, &byte| low << 8 | u64::from(byte)), 0),
        };
        Some(Self { low, high: rest as u32 | (len as u32) << 24 })
    }

    /// Stands for a node id that is too long to be inline.
    pub fn long(number: u64) -> Self {
        Self { low: number, high: LONG_NODE }
    }

    #[inline]
    pub fn is_inline(self) -> bool {
        self.high < LONG_NODE
    }

    pub fn names_a_class(self) -> bool {
        self.high == CLASS
    }
}

/// A list of children. A key that isn't inline holds the index of its text.
#[derive(Default)]
pub(crate) struct References {
    pub keys: Vec<Key>,
    texts: Strings,
}

impl References {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    #[inline]
    pub fn push(&mut self, name: &str, names_a_node: bool) -> Result<(), Error> {
        if let Some(key) = Key::inline(name).filter(|_| names_a_node) {
            return memory::push(&mut self.keys, key);
        }
        let high = if names_a_node { LONG_NODE } else { CLASS };
        memory::push(&mut self.keys, Key { low: self.texts.len() as u64, high })?;
        self.texts.push(name)
    }

    pub fn truncate(&mut self, len: usize) {
        if let Some(first) = self.keys.drain(len..).find(|key| !key.is_inline()) {
            self.texts.truncate(first.low as usize);
        }
    }

    pub fn append(&mut self, other: &Self) -> Result<(), Error> {
        let start = self.texts.len() as u64;
        let moved =
            |&key: &Key| if key.is_inline() { key } else { Key { low: start + key.low, ..key } };
        memory::reserve(&mut self.keys, other.len())?;
        self.keys.extend(other.keys.iter().map(moved));
        self.texts.append(&other.texts)
    }

    /// The text of a key that isn't inline.
    #[inline]
    pub fn text(&self, key: Key) -> &str {
        self.texts.get(key.low as usize)
    }

    /// The text of any key, for a message.
    pub fn any_text(&self, key: Key) -> String {
        if !key.is_inline() {
            return self.text(key).chars().take(1000).collect();
        }
        let bytes = [&key.low.to_le_bytes()[..], &key.high.to_le_bytes()].concat();
        String::from_utf8_lossy(&bytes[..usize::from(bytes[MAX_INLINE])]).into_owned()
    }
}
