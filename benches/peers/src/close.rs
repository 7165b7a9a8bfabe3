//! Loads an image into egg, applies its unions and rebuilds once.

use std::time::Instant;

use egg::{EGraph, Id};

use crate::columns::{Column, Rows};
use crate::nodes::{Narrow, Node, Wide, partition};

/// An image whose classes are numbered from 0 with no gaps.
struct Input {
    rows: Rows,
    eclasses: Column,
    unions: Column,
    num_classes: usize,
    unused_op: u32,
}

/// Prints each run's seconds to order the rows, to add them, and to union and rebuild. Returns
/// egg's representative of each class.
pub fn measure([ops, offsets, children, eclasses, unions]: [Column; 5], runs: usize) -> Column {
    let input = Input {
        num_classes: eclasses.iter().max().map_or(0, |&class| class as usize + 1),
        unused_op: ops.iter().max().map_or(0, |&op| op + 1),
        rows: Rows { ops, offsets, children },
        eclasses,
        unions,
    };
    let narrow = input.rows.max_arity() <= Narrow::MAX_ARITY;
    let run = if narrow { run::<Narrow> } else { run::<Wide> };
    (0..runs).fold(Column::new(), |_, _| run(&input))
}

fn run<N: Node>(input: &Input) -> Column {
    let start = Instant::now();
    let order = Order::of(input);
    let ordered = Instant::now();
    let (mut graph, ids) = load::<N>(input, &order);
    let loaded = Instant::now();
    for &[left, right] in input.unions.as_chunks().0 {
        graph.union(ids[left as usize], ids[right as usize]);
    }
    graph.rebuild();
    let phases = [ordered - start, loaded - ordered, loaded.elapsed()];
    println!("{}", phases.map(|phase| phase.as_secs_f64().to_string()).join(" "));
    partition(&graph, &ids)
}

fn load<N: Node>(input: &Input, order: &Order) -> (EGraph<N, ()>, Vec<Id>) {
    let absent = Id::from(u32::MAX as usize);
    let mut graph = EGraph::default();
    let mut ids = vec![absent; input.num_classes];
    for (&class, op) in order.placeholders.iter().zip(input.unused_op..) {
        ids[class as usize] = graph.add(N::new(op, [].into_iter()));
    }
    for row in order.rows.iter().map(|&row| row as usize) {
        let children = input.rows.children_of(row).iter().map(|&child| ids[child as usize]);
        let id = graph.add(N::new(input.rows.ops[row], children));
        let class = &mut ids[input.eclasses[row] as usize];
        if *class == absent {
            *class = id;
        } else {
            graph.union(*class, id);
        }
    }
    (graph, ids)
}

/// egg accepts a node only after its children. Each class is therefore made from its first row,
/// depth first, and gets a placeholder leaf only where that closes a cycle. Other rows follow.
struct Order {
    placeholders: Column,
    rows: Column,
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open,
    Made,
}

/// A class's first row, laid out so that a step of the search misses the cache as little as it can.
#[derive(Clone)]
struct Definition<'a> {
    row: u32,
    children: &'a [u32],
    visit: Visit,
}

impl Order {
    fn of(input: &Input) -> Self {
        let unset = Definition { row: 0, children: &[], visit: Visit::New };
        let mut classes = vec![unset; input.num_classes];
        for (row, &class) in input.eclasses.iter().enumerate().rev() {
            let children = input.rows.children_of(row);
            classes[class as usize] = Definition { row: row as u32, children, visit: Visit::New };
        }
        let rows = Column::with_capacity(input.rows.count());
        let mut order = Self { placeholders: Column::new(), rows };
        order.push_first_rows(&mut classes);
        if input.rows.count() > input.num_classes {
            let later = (0..).zip(&input.eclasses).filter(|&(r, &c)| classes[c as usize].row != r);
            order.rows.extend(later.map(|(row, _)| row));
        }
        order
    }

    fn push_first_rows(&mut self, classes: &mut [Definition]) {
        let mut stack = Vec::new();
        for root in 0..classes.len() {
            if classes[root].visit == Visit::New {
                classes[root].visit = Visit::Open;
                stack.push((root, classes[root].children.iter()));
            }
            while let Some((class, children)) = stack.last_mut() {
                let Some(&child) = children.next() else {
                    classes[*class].visit = Visit::Made;
                    self.rows.push(classes[*class].row);
                    stack.pop();
                    continue;
                };
                let needed = &mut classes[child as usize];
                match needed.visit {
                    Visit::New => {
                        needed.visit = Visit::Open;
                        stack.push((child as usize, needed.children.iter()));
                    }
                    Visit::Open => {
                        needed.visit = Visit::Made;
                        self.placeholders.push(child);
                    }
                    Visit::Made => {}
                }
            }
        }
    }
}
