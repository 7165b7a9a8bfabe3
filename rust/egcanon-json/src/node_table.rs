//! Finds a node by its id. On a large file this is where the cache misses are.
//!
//! A short id is its own key, and its value is the node's class: one miss in all. A long id's key
//! is its hash, and its value is the node's row, where the id can be compared.
//!
//! hashbrown can't prefetch a bucket, and is measurably slower here.

use std::hash::BuildHasher;
use std::hint::black_box;

use egcanon::{Error, Stop, Workers, memory};
use foldhash::quality::RandomState;

use crate::Strings;
use crate::nodes::Nodes;
use crate::references::Key;
use crate::shards::{SELECT_BATCH, fill, select, shard_count};
use crate::strings::Quoted;

/// How many look-ups overlap their cache misses.
pub(crate) const BATCH: usize = 64;

/// Zeros, or a key's three words and a value plus one.
type Slot = [u32; 4];

/// A key, and where its search starts.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    key: Key,
    shard: u32,
    home: usize,
}

impl Probe {
    pub const EMPTY: Self = Self { key: Key { low: 0, high: 0 }, shard: 0, home: 0 };
}

#[derive(Default)]
struct Shard {
    slots: Vec<Slot>,
    len: usize,
    first_repeat: Option<usize>,
}

pub(crate) struct NodeTable<'a> {
    shards: Vec<Shard>,
    shard_count: usize,
    shard_slots: usize,
    names: &'a Strings,
    hasher: RandomState,
}

impl<'a> NodeTable<'a> {
    /// Refuses duplicate ids.
    pub fn new(nodes: &'a Nodes, workers: &Workers, stop: Stop) -> Result<Self, Error> {
        let (names, hasher) = (&nodes.rows.names, RandomState::default());
        let shard_count = shard_count(names.len(), workers);
        let shard_slots = (names.len() + names.len() / 2) / shard_count + 2;
        let mut shards = memory::with_capacity(shard_count)?;
        for _ in 0..shard_count {
            shards.push(Shard { slots: memory::zeroed(shard_slots)?, ..Shard::default() });
        }
        let table = Self { shards: Vec::new(), shard_count, shard_slots, names, hasher };
        fill(&mut shards, names.len(), workers, stop, |number, shard, rows| {
            let mut batch = [(0, Probe::EMPTY); SELECT_BATCH];
            for start in rows.clone().step_by(batch.len()) {
                let rows = (start..rows.end).take(batch.len());
                let probes = rows.map(|row| (row, table.probe_name(names.get(row))));
                let mine = select(&mut batch, probes, |(_, probe)| probe.shard as usize == number);
                black_box(mine.iter().fold(0, |sum, &(_, probe)| sum ^ shard.prefetch(probe)));
                mine.iter().try_for_each(|&(row, probe)| shard.insert(nodes, row, probe))?;
            }
            Ok(())
        })?;
        if let Some(row) = shards.iter().filter_map(|shard| shard.first_repeat).min() {
            let cause = format!("duplicate node id {}", Quoted(names.get(row)));
            return Err(nodes.rows.places[row].error(cause));
        }
        Ok(Self { shards, ..table })
    }

    #[inline]
    pub fn probe_name(&self, name: &str) -> Probe {
        self.probe(Key::inline(name).unwrap_or_else(|| Key::long(self.hasher.hash_one(name))))
    }

    #[inline]
    pub fn probe(&self, key: Key) -> Probe {
        let hash = self.hasher.hash_one(u128::from(key.high) << 64 | u128::from(key.low));
        let scale = |bits: u32, bound: usize| (u64::from(bits) * bound as u64) >> 32;
        let shard = scale(hash as u32, self.shard_count) as u32;
        Probe { key, shard, home: scale((hash >> 32) as u32, self.shard_slots) as usize }
    }

    /// Loads what a batch of look-ups will need, stage by stage, so that their misses overlap.
    #[inline]
    pub fn prefetch(&self, probes: &[Probe], eclasses: &[u32]) {
        let shard = |probe: Probe| &self.shards[probe.shard as usize];
        black_box(probes.iter().fold(0, |sum, &probe| sum ^ shard(probe).prefetch(probe)));
        let (mut rows, mut found) = ([0; BATCH], 0);
        for &probe in probes.iter().filter(|probe| !probe.key.is_inline()) {
            rows[found] = shard(probe).search(probe, |_| true).unwrap_or(0);
            found += 1;
        }
        let (rows, (text, ends)) = (&rows[..found], self.names.parts());
        black_box(rows.iter().fold(0, |sum, &row| sum ^ ends[row] ^ u64::from(eclasses[row])));
        let last_byte = |&row: &usize| text.as_bytes().get((ends[row] as usize).wrapping_sub(1));
        black_box(rows.iter().filter_map(last_byte).fold(0, |sum, byte| sum ^ byte));
    }

    /// The value of an id. Only a long one is asked for its `name`.
    #[inline]
    pub fn find<'n>(&self, probe: Probe, name: impl Fn() -> &'n str) -> Option<usize> {
        let is_same = |row| probe.key.is_inline() || self.names.get(row) == name();
        self.shards[probe.shard as usize].search(probe, is_same).ok()
    }
}

impl Shard {
    /// Reads the two cache lines in which a search mostly ends.
    #[inline]
    fn prefetch(&self, probe: Probe) -> u32 {
        self.slots[probe.home][3] ^ self.slots[(probe.home + 3).min(self.slots.len() - 1)][3]
    }

    #[inline]
    fn insert(&mut self, nodes: &Nodes, row: usize, probe: Probe) -> Result<(), Error> {
        let Probe { key, .. } = probe;
        let is_same =
            |other| key.is_inline() || nodes.rows.names.get(other) == nodes.rows.names.get(row);
        let Err(free) = self.search(probe, is_same) else {
            self.first_repeat.get_or_insert(row);
            return Ok(());
        };
        let value = if key.is_inline() { nodes.classes.of_row[row] } else { row as u32 };
        self.slots[free] = slot(key, value + 1);
        self.len += 1;
        // Hashing makes a full shard all but impossible, but a search in one would never end.
        if self.len == self.slots.len() { Err(Error::OutOfMemory) } else { Ok(()) }
    }

    /// The value under the key that `accept` takes, or else the free slot where it would go.
    #[inline]
    fn search(&self, probe: Probe, accept: impl Fn(usize) -> bool) -> Result<usize, usize> {
        let mut at = probe.home;
        loop {
            let found @ [.., value] = self.slots[at];
            if value == 0 {
                return Err(at);
            }
            if found == slot(probe.key, value) && accept(value as usize - 1) {
                return Ok(value as usize - 1);
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
    }
}

#[inline]
fn slot(key: Key, value: u32) -> Slot {
    [key.low as u32, (key.low >> 32) as u32, key.high, value]
}
