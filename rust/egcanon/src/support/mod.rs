//! Threads, memory, hashing and small data structures, which know nothing of e-graphs.

pub(crate) mod bits;
mod cores;
pub(crate) mod hash;
pub(crate) mod huge_pages;
pub mod memory;
pub(crate) mod rows;
pub(crate) mod short_list;
pub(crate) mod union_find;
pub(crate) mod word;
pub(crate) mod workers;
