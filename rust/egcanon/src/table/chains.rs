//! Groups numbered items by a digest of their key, newest first.

use super::heads::{END, HashedHeads};
use crate::memory::prefetch;
use crate::tuning::{DIRECT_HEADS_PER_ITEM, FREE_DIRECT_HEADS, LOOKAHEAD};
use crate::{Result, memory};

/// Adds an id to the digest of a key. A key of one id is its own digest. Longer keys may share
/// one, and a chain with it, so whoever walks that checks the key. It has no seed, so that walks
/// take the same steps in every process.
#[inline]
pub(crate) fn digest_more(digest: u32, id: u32) -> u32 {
    (u64::from(digest).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 29) as u32 ^ id
}

#[inline]
pub(crate) fn digest(key: impl IntoIterator<Item = u32>) -> u32 {
    key.into_iter().fold(0, digest_more)
}

/// The link to the newest item of each digest.
#[derive(Clone)]
pub(crate) enum Heads {
    /// Indexed by the digest. Class ids are dense, so this suits most keys of one column.
    Direct(Vec<u32>),
    Hashed(HashedHeads),
}

impl Default for Heads {
    fn default() -> Self {
        Self::Direct(Vec::new())
    }
}

/// A search for a digest's head.
#[derive(Clone, Copy, Default)]
pub(crate) struct Probe {
    digest: u32,
    slot: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Chains {
    pub heads: Heads,
    /// Above every digest.
    bound: usize,
    /// For each item, the link to the one before it in its chain.
    pub next: Vec<u32>,
}

impl Chains {
    pub fn len(&self) -> usize {
        self.next.len()
    }

    /// Adds the next items, by their digests.
    pub fn extend(&mut self, digests: &[u32]) -> Result<()> {
        self.reserve(digests)?;
        let links = (self.next.len() as u32 + 1..).zip(digests);
        let ahead = |index: usize| digests[(index + LOOKAHEAD / 4).min(digests.len() - 1)];
        match &mut self.heads {
            Heads::Direct(heads) => self.next.extend(
                links.map(|(link, &digest)| std::mem::replace(&mut heads[digest as usize], link)),
            ),
            Heads::Hashed(heads) => {
                self.next.extend(links.enumerate().map(|(index, (link, &digest))| {
                    heads.prefetch(ahead(index));
                    heads.replace(digest, link)
                }));
            }
        }
        Ok(())
    }

    /// Makes room for an item with each of these digests.
    pub fn reserve(&mut self, digests: &[u32]) -> Result<()> {
        memory::reserve(&mut self.next, digests.len())?;
        self.bound = self.bound.max(digests.iter().fold(0, |most, &d| d.max(most)) as usize + 1);
        let allowed = FREE_DIRECT_HEADS + DIRECT_HEADS_PER_ITEM * (self.len() + digests.len());
        // An upper bound on the distinct digests.
        let runs = || 1 + digests.windows(2).filter(|pair| pair[0] != pair[1]).count();
        self.heads = match &mut self.heads {
            Heads::Direct(heads) if self.bound <= allowed => {
                memory::reserve(heads, self.bound - heads.len())?;
                heads.resize(self.bound, END);
                return Ok(());
            }
            Heads::Direct(heads) => {
                let filled = (0..).zip(heads.iter().copied()).filter(|&(_, head)| head != END);
                Heads::Hashed(HashedHeads::of(filled.clone(), filled.count() + runs())?)
            }
            // The margin keeps a key from going back and forth.
            Heads::Hashed(heads) if 2 * self.bound <= allowed => {
                let mut direct = memory::zeroed(self.bound)?;
                heads.iter().for_each(|(digest, head)| direct[digest as usize] = head);
                Heads::Direct(direct)
            }
            Heads::Hashed(heads) if heads.has_room(digests.len()) || heads.has_room(runs()) => {
                return Ok(());
            }
            Heads::Hashed(heads) => {
                Heads::Hashed(HashedHeads::of(heads.iter(), heads.len() + runs())?)
            }
        };
        Ok(())
    }

    /// Starts a search for a digest, which [`seek`](Self::seek) goes on with. It holds until the
    /// next [`reserve`](Self::reserve).
    #[inline(always)]
    pub fn prefetch(&self, digest: u32) -> Probe {
        let slot = match &self.heads {
            Heads::Direct(heads) => {
                prefetch(heads, digest);
                digest as usize
            }
            Heads::Hashed(heads) => heads.prefetch(digest),
        };
        Probe { digest, slot }
    }

    /// The link to the newest item of a digest that was passed to [`reserve`](Self::reserve).
    #[inline(always)]
    pub fn seek(&self, probe: &mut Probe) -> u32 {
        match &self.heads {
            Heads::Direct(heads) => heads[probe.slot],
            Heads::Hashed(heads) => {
                probe.slot = heads.seek(probe.slot, probe.digest);
                heads.head_at(probe.slot)
            }
        }
    }

    /// Adds the next item where [`seek`](Self::seek) has just stopped.
    #[inline(always)]
    pub fn push(&mut self, Probe { digest, slot }: Probe) {
        let link = self.next.len() as u32 + 1;
        self.next.push(match &mut self.heads {
            Heads::Direct(heads) => std::mem::replace(&mut heads[slot], link),
            Heads::Hashed(heads) => heads.replace_at(slot, digest, link),
        });
    }

    /// The link to the newest item of a digest.
    #[inline]
    pub fn first(&self, digest: u32) -> u32 {
        match &self.heads {
            Heads::Direct(heads) => heads.get(digest as usize).copied().unwrap_or(END),
            Heads::Hashed(heads) if heads.may_have(digest) => heads.head(digest),
            Heads::Hashed(_) => END,
        }
    }

    /// The first item from `link` on that `is_it`. It reads no link past that one.
    #[inline(always)]
    pub fn find(&self, link: u32, is_it: impl Fn(usize) -> bool) -> Option<usize> {
        let mut item = link.checked_sub(1)? as usize;
        while !is_it(item) {
            item = self.next[item].checked_sub(1)? as usize;
        }
        Some(item)
    }

    #[inline]
    pub fn items(&self, digest: u32) -> impl Iterator<Item = usize> {
        let item = |link: u32| link.checked_sub(1).map(|item| item as usize);
        std::iter::successors(item(self.first(digest)), move |&last| item(self.next[last]))
    }
}

#[test]
fn chains_list_the_same_items_as_their_heads_change_form() {
    let mut rng = fastrand::Rng::with_seed(0);
    let (mut chains, mut all, mut forms) = (Chains::default(), Vec::new(), Vec::new());
    for (count, bound) in
        [(50, 40), (50, 30_000), (20_000, 30_000), (500, u32::MAX), (40_000, u32::MAX)]
    {
        let digests = Vec::from_iter((0..count).map(|_| rng.u32(..=bound)));
        let (together, singly) = digests.split_at(count / 2);
        chains.extend(together).unwrap();
        chains.reserve(singly).unwrap();
        for mut probe in Vec::from_iter(singly.iter().map(|&digest| chains.prefetch(digest))) {
            chains.seek(&mut probe);
            chains.push(probe);
        }
        all.extend(digests);
        forms.push(matches!(chains.heads, Heads::Direct(_)));
        for digest in (0..200).map(|_| all[rng.usize(..all.len())]).chain([0, 41, u32::MAX]) {
            let expected = (0..all.len()).rev().filter(|&item| all[item] == digest);
            assert!(chains.items(digest).eq(expected));
        }
    }
    assert_eq!(forms, [true, false, true, false, false]);
}
