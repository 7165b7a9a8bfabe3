//! Freed mappings that wait to be reused. On a virtual machine that hands free memory back to its
//! host, touching a fresh page can cost fifty times as much as clearing an old one.

use std::sync::Mutex;

use crate::tuning::SPARE_BYTES;

/// A range of mapped memory that nothing refers to. An empty one is a free entry.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub address: usize,
    pub len: usize,
}

const EMPTY: Block = Block { address: 0, len: 0 };
const ENTRIES: usize = 64;

// Never waited for: after a fork, it may be held by a thread that no longer exists.
static SPARE: Mutex<[Block; ENTRIES]> = Mutex::new([EMPTY; ENTRIES]);

/// The front of the smallest block that is long enough, or else all of the longest, if that is at
/// least `least` long.
pub(super) fn take(len: usize, least: usize) -> Option<Block> {
    let mut blocks = SPARE.try_lock().ok()?;
    let fit = |block: &&mut Block| (block.len < len, block.len.abs_diff(len));
    let block = blocks.iter_mut().filter(|block| block.len >= least).min_by_key(fit)?;
    let taken = Block { address: block.address, len: len.min(block.len) };
    *block = Block { address: block.address + taken.len, len: block.len - taken.len };
    Some(taken)
}

/// Keeps a block if there is room for it. `prepare` is called before anyone can take it.
pub(super) fn keep(mut block: Block, prepare: impl FnOnce()) -> bool {
    let Ok(mut blocks) = SPARE.try_lock() else { return false };
    let held: usize = blocks.iter().map(|block| block.len).sum();
    let Some(free) = blocks.iter().position(|entry| entry.len == 0) else { return false };
    if held + block.len > SPARE_BYTES {
        return false;
    }
    prepare();
    // Neighbours are joined, or splitting would soon leave no block for a large column.
    for other in blocks.iter_mut().filter(|other| other.len > 0) {
        if other.address + other.len == block.address || block.address + block.len == other.address
        {
            block = Block { address: block.address.min(other.address), len: block.len + other.len };
            *other = EMPTY;
        }
    }
    blocks[free] = block;
    true
}

/// Takes every block.
pub(super) fn drain() -> impl Iterator<Item = Block> {
    let blocks =
        SPARE.try_lock().map(|mut blocks| std::mem::replace(&mut *blocks, [EMPTY; ENTRIES]));
    blocks.into_iter().flatten().filter(|block| block.len > 0)
}
