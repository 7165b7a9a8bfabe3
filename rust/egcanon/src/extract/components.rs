//! Strongly connected components of the classes. A cycle never leaves one.

use super::graph::Graph;
use crate::ids::{DenseId, Id};
use crate::{Result, memory};

impl Graph {
    /// For each class, a number that it shares with exactly the classes on a cycle with it.
    pub fn components(&self) -> Result<Vec<u32>> {
        strong_components(self.num_classes(), |class| self.successors(class))
    }
}

/// Tarjan's algorithm, with its recursion kept on the heap.
fn strong_components<'a>(
    count: usize,
    successors: impl Fn(DenseId) -> &'a [DenseId],
) -> Result<Vec<u32>> {
    let mut component = memory::filled(count, u32::NONE)?;
    // A class's place in `open`, lowered to that of the earliest open class that it reaches.
    let mut low = memory::filled(count, u32::NONE)?;
    let mut open: Vec<DenseId> = memory::with_capacity(count)?;
    let mut path = Vec::new();
    for start in (0..count).map(DenseId::from_index) {
        if low[start.index()] == u32::NONE {
            memory::push(&mut path, (start, successors(start)))?;
        }
        while let Some((class, pending)) = path.last_mut() {
            let class = *class;
            if low[class.index()] == u32::NONE {
                low[class.index()] = open.len() as u32;
                open.push(class);
            }
            match pending.first() {
                Some(&next) if low[next.index()] == u32::NONE => {
                    memory::push(&mut path, (next, successors(next)))?;
                }
                Some(&next) => {
                    if component[next.index()] == u32::NONE {
                        low[class.index()] = low[class.index()].min(low[next.index()]);
                    }
                    *pending = &pending[1..];
                }
                None => {
                    let first = low[class.index()] as usize;
                    if open[first] == class {
                        open.drain(first..).for_each(|member| component[member.index()] = class.0);
                    }
                    path.pop();
                }
            }
        }
    }
    Ok(component)
}
