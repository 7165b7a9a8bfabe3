//! The signatures of rows over representatives.

use std::hint::select_unpredictable;

use crate::ids::{ClassId, Id};
use crate::image::dense::Dense;
use crate::support::hash::signature;
use crate::support::workers::pieces;
use crate::tuning::READBACK_ROWS;
use crate::{Image, Result, memory};

/// The input's rows, and the representative that each of their classes ended with.
pub(super) struct Source<'a> {
    pub image: &'a Image,
    pub dense: Dense<'a>,
    /// By dense id.
    pub representative: &'a [ClassId],
}

impl Source<'_> {
    /// Signs the input's rows from `start` on.
    pub fn sign(&self, start: usize, signatures: &mut [u32]) -> Result<()> {
        let (ops, offsets) = (&self.image.ops()[start..], &self.image.child_offsets()[start..]);
        let (mut children, mut ends) = (Vec::new(), [0; READBACK_ROWS]);
        for rows in pieces(signatures.len(), READBACK_ROWS) {
            let (offsets, ends) = (&offsets[rows.start..=rows.end], &mut ends[..rows.len()]);
            ends.iter_mut().zip(&offsets[1..]).for_each(|(end, old)| *end = old - offsets[0]);
            let source =
                &self.dense.child_classes()[offsets[0] as usize..offsets[rows.len()] as usize];
            children.clear();
            memory::reserve(&mut children, source.len())?;
            children.extend(source.iter().map(|id| self.representative[id.index()]));
            sort_and_sign(
                self.image,
                &ops[rows.clone()],
                ends,
                &mut children,
                &mut signatures[rows],
            );
        }
        Ok(())
    }
}

/// Sorts the children of a batch's commutative rows, and signs every row.
pub(super) fn sort_and_sign(
    image: &Image,
    ops: &[u32],
    ends: &[u32],
    children: &mut [ClassId],
    signatures: &mut [u32],
) {
    if !image.commutative().is_empty() {
        let mut start = 0;
        for (&op, &end) in ops.iter().zip(ends) {
            match &mut children[std::mem::replace(&mut start, end as usize)..end as usize] {
                [a, b] if image.is_commutative(op) => {
                    (*a, *b) = (ClassId::min(*a, *b), ClassId::max(*a, *b))
                }
                wide @ [_, _, _, ..] if image.is_commutative(op) => wide.sort_unstable(),
                _ => {}
            }
        }
    }
    let rows = signatures.iter_mut().zip(ops);
    // The hashing vectorizes where all rows have one small arity, as in a circuit.
    let arity = ends.first().copied().unwrap_or(0);
    let is_uniform = ends
        .iter()
        .zip(ends.iter().skip(1))
        .fold(true, |all, (start, end)| all & (end - start == arity));
    match (is_uniform, arity) {
        (true, 0) => rows.for_each(|(signed, &op)| *signed = signature(op, [])),
        (true, 1) => {
            rows.zip(children).for_each(|((signed, &op), a)| *signed = signature(op, [a.0]))
        }
        (true, 2) => rows
            .zip(children.as_chunks().0)
            .for_each(|((signed, &op), [a, b])| *signed = signature(op, [a.0, b.0])),
        _ => sign_mixed(ops, ends, children, signatures),
    }
}

fn sign_mixed(ops: &[u32], ends: &[u32], children: &[ClassId], signatures: &mut [u32]) {
    let mut start = 0;
    for ((signed, &op), &end) in signatures.iter_mut().zip(ops).zip(ends) {
        let children = &children[std::mem::replace(&mut start, end as usize)..end as usize];
        *signed = match (children.first(), children.last()) {
            (Some(a), Some(b)) if children.len() <= 2 => {
                let (unary, binary) = (signature(op, [a.0]), signature(op, [a.0, b.0]));
                select_unpredictable(children.len() == 1, unary, binary)
            }
            _ => signature(op, children.iter().map(|child| child.0)),
        };
    }
}
