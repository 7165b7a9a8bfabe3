//! Shares the text of names that recur.
//!
//! Terms and rules repeat a few names many times. One copy of each saves an allocation for every
//! node that is read, and stays in cache when a graph looks up the operators of hundreds of rules.

use std::cell::RefCell;
use std::sync::Arc;

const SLOTS: usize = 1 << 8;
const LONGEST: usize = 16;

thread_local! {
    static RECENT: RefCell<[Option<Arc<str>>; SLOTS]> = const { RefCell::new([const { None }; SLOTS]) };
}

/// A copy of `name`, which may be one that this thread made before.
#[inline]
pub(super) fn shared(name: &str) -> Arc<str> {
    if name.len() > LONGEST {
        return name.into();
    }
    let slot = name.bytes().fold(0, |hash, byte| (hash * 31 + usize::from(byte)) % SLOTS);
    let found = RECENT.try_with(|recent| {
        let known = &mut recent.borrow_mut()[slot];
        known.take_if(|known| **known != *name);
        Arc::clone(known.get_or_insert_with(|| name.into()))
    });
    found.unwrap_or_else(|_| name.into())
}
