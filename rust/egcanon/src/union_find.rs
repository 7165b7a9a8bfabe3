//! The search that every union-find here shares, however it stores its links.

/// The root of `member`'s tree. On the way, `shorten` points every other member at its grandparent.
#[inline(always)]
pub(crate) fn root(
    mut member: u32,
    parent_of: impl Fn(u32) -> u32,
    shorten: impl Fn(u32, u32),
) -> u32 {
    loop {
        // A root is its own parent, so roots and their children take the same branch.
        let parent = parent_of(member);
        let grandparent = parent_of(parent);
        if parent == grandparent {
            return parent;
        }
        shorten(member, grandparent);
        member = grandparent;
    }
}
