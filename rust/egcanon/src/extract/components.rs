//! Strongly connected components of the classes. A cycle never leaves one.

use super::graph::Graph;
use super::lists::{NONE, id};
use crate::{Result, memory};

impl Graph {
    /// For each class, a number that it shares with exactly the classes on a cycle with it.
    pub fn components(&self) -> Result<Vec<u32>> {
        strong_components(self.num_classes(), |class| self.successors(class))
    }
}

/// Tarjan's algorithm, with its recursion kept on the heap.
fn strong_components<'a>(count: usize, successors: impl Fn(u32) -> &'a [u32]) -> Result<Vec<u32>> {
    let mut component = memory::filled(count, NONE)?;
    // A class's place in `open`, lowered to that of the earliest open class that it reaches.
    let mut low = memory::filled(count, NONE)?;
    let mut open: Vec<u32> = memory::with_capacity(count)?;
    let mut path = Vec::new();
    for start in 0..id(count) {
        if low[start as usize] == NONE {
            memory::push(&mut path, (start, successors(start)))?;
        }
        while let Some((class, pending)) = path.last_mut() {
            let class = *class;
            if low[class as usize] == NONE {
                low[class as usize] = id(open.len());
                open.push(class);
            }
            match pending.first() {
                Some(&next) if low[next as usize] == NONE => {
                    memory::push(&mut path, (next, successors(next)))?;
                }
                Some(&next) => {
                    if component[next as usize] == NONE {
                        low[class as usize] = low[class as usize].min(low[next as usize]);
                    }
                    *pending = &pending[1..];
                }
                None => {
                    let first = low[class as usize] as usize;
                    if open[first] == class {
                        open.drain(first..).for_each(|member| component[member as usize] = class);
                    }
                    path.pop();
                }
            }
        }
    }
    Ok(component)
}
