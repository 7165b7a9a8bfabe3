//! Turns each child's name into a class.

use std::hash::BuildHasher;
use std::hint::black_box;

use egcanon::{Error, Stop, Workers, memory};
use foldhash::fast::RandomState;

use crate::fault::on_line;
use crate::nodes::Nodes;
use crate::references::Key;
use crate::strings::Quoted;
use crate::table::BATCH;
use crate::{NONE, Strings, poll};

const SLOTS_BETWEEN_POLLS: usize = 1 << 21;

/// Finds a node by its id. A slot is zeros, or a key's three words and a value plus one.
///
/// A short id is its own key, and its value is the node's class: one cache miss in all. A long
/// id's key is its hash, and its value is the node's row, where the id can be compared.
struct NodeTable<'a> {
    slots: Vec<[u32; 4]>,
    names: &'a Strings,
    hasher: RandomState,
}

/// A key, and the slot where its search starts.
type Probe = (Key, usize);

impl<'a> NodeTable<'a> {
    fn new(nodes: &'a Nodes, stop: Stop) -> Result<Self, Error> {
        let names = &nodes.names;
        let slots = memory::zeroed(names.len() + names.len() / 2 + 1)?;
        let mut table = Self { slots, names, hasher: RandomState::default() };
        let mut probes = memory::with_capacity(BATCH)?;
        for start in (0..names.len()).step_by(BATCH) {
            probes.clear();
            let batch = start..names.len().min(start + BATCH);
            probes.extend(batch.map(|row| table.probe(table.key(names.get(row)))));
            table.warm(&probes);
            for (row, &(key, home)) in (start..).zip(&probes) {
                poll(row, stop)?;
                let Err(free) = table.search((key, home), || names.get(row)) else {
                    let cause = format_args!("duplicate node id {}", Quoted(names.get(row)));
                    return Err(on_line(nodes.lines[row], cause));
                };
                let [a, b, c] = words(key);
                let value = if key.is_inline() { nodes.eclasses[row] } else { row as u32 };
                table.slots[free] = [a, b, c, value + 1];
            }
        }
        Ok(table)
    }

    #[inline(always)]
    fn key(&self, name: &str) -> Key {
        Key::inline(name).unwrap_or_else(|| Key::long(self.hasher.hash_one(name)))
    }

    #[inline(always)]
    fn probe(&self, key: Key) -> Probe {
        // One more multiplication spreads ids that differ in a single digit.
        let hash = self.hasher.hash_one(key).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (key, ((u128::from(hash) * self.slots.len() as u128) >> 64) as usize)
    }

    /// Loads a batch's slots together, so that its cache misses overlap.
    #[inline]
    fn warm(&self, probes: &[Probe]) {
        let last = self.slots.len() - 1;
        let touch = |home: usize| self.slots[home][3] ^ self.slots[last.min(home + 3)][3];
        black_box(probes.iter().fold(0, |sum, &(_, home)| sum ^ touch(home)));
    }

    /// Does the same for the text of long ids, which lies two more misses away.
    fn warm_names(&self, probes: &[Probe], eclasses: &[u32]) {
        let (text, ends) = self.names.parts();
        let (mut rows, mut found) = ([0; BATCH], 0);
        for &probe in probes.iter().filter(|(key, _)| !key.is_inline()) {
            rows[found] = self.candidate(probe, |_| true).unwrap_or(0);
            found += 1;
        }
        black_box(
            rows[..found].iter().fold(0, |sum, &row| sum ^ ends[row] ^ u64::from(eclasses[row])),
        );
        let last_byte = |&row: &usize| text.as_bytes().get((ends[row] as usize).wrapping_sub(1));
        black_box(rows[..found].iter().filter_map(last_byte).fold(0, |sum, byte| sum ^ byte));
    }

    /// The value of this id, or else the free slot where it would go.
    #[inline(always)]
    fn search<'n>(&self, probe: Probe, name: impl Fn() -> &'n str) -> Result<usize, usize> {
        self.candidate(probe, |row| probe.0.is_inline() || self.names.get(row) == name())
    }

    #[inline(always)]
    fn candidate(
        &self,
        (key, mut at): Probe,
        accept: impl Fn(usize) -> bool,
    ) -> Result<usize, usize> {
        loop {
            let [a, b, c, value] = self.slots[at];
            if value == 0 {
                return Err(at);
            }
            if [a, b, c] == words(key) && accept(value as usize - 1) {
                return Ok(value as usize - 1);
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
    }
}

#[inline(always)]
fn words(key: Key) -> [u32; 3] {
    [key.low as u32, (key.low >> 32) as u32, key.high]
}

/// The class in each child slot. String children name nodes, and integer children name classes.
pub(crate) fn resolve_children(
    nodes: &Nodes,
    workers: &Workers,
    stop: Stop,
) -> Result<Vec<u32>, Error> {
    let table = NodeTable::new(nodes, stop)?;
    let mut children: Vec<u32> = memory::zeroed(nodes.children.len())?;
    let all_keys = nodes.children.keys.chunks(SLOTS_BETWEEN_POLLS);
    for (classes, keys) in children.chunks_mut(SLOTS_BETWEEN_POLLS).zip(all_keys) {
        workers.chunks(classes, |start, classes| {
            for (classes, keys) in classes.chunks_mut(BATCH).zip(keys[start..].chunks(BATCH)) {
                resolve_batch(nodes, &table, &keys[..classes.len()], classes);
            }
        });
        if stop() {
            return Err(Error::Interrupted);
        }
    }
    match children.iter().position(|&class| class == NONE) {
        Some(slot) => Err(dangling(nodes, slot)),
        None => Ok(children),
    }
}

#[inline]
fn resolve_batch(nodes: &Nodes, table: &NodeTable, keys: &[Key], classes: &mut [u32]) {
    let text = |key| nodes.children.text(key);
    let probes = &mut [(Key::long(0), 0); BATCH][..keys.len()];
    for (probe, &key) in probes.iter_mut().zip(keys) {
        *probe = table.probe(if key.is_inline() { key } else { table.key(text(key)) });
    }
    table.warm(probes);
    table.warm_names(probes, &nodes.eclasses);
    for ((class, &key), &probe) in classes.iter_mut().zip(keys).zip(&*probes) {
        let found = table.search(probe, || text(key)).ok();
        *class = match found {
            _ if key.names_a_class() => nodes.classes.find(text(key)).unwrap_or(NONE),
            Some(class) if key.is_inline() => class as u32,
            Some(row) => nodes.eclasses[row],
            None => NONE,
        };
    }
}

fn dangling(nodes: &Nodes, slot: usize) -> Error {
    let row = nodes.child_offsets.partition_point(|&offset| offset as usize <= slot) - 1;
    let key = nodes.children.keys[slot];
    let name = nodes.children.spell(key);
    let problem = match (key.names_a_class(), nodes.classes.find(&name)) {
        (true, _) => "names no class; integer children name classes",
        (false, None) => "names no node",
        (false, Some(_)) => "names no node; it is a class's id, but string children name nodes",
    };
    let (child, node) = (Quoted(&name), Quoted(nodes.names.get(row)));
    on_line(nodes.lines[row], format_args!("child {child} of node {node} {problem}"))
}
