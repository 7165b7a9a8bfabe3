//! Replays a recorded stream of adds, unions and rebuilds, with no pattern search.

use std::time::Instant;

use egg::{EGraph, Id};

use crate::columns::{Column, Rows};
use crate::nodes::{Narrow, Node, partition};

/// Prints each run's seconds, and returns egg's representative of each add. The columns are those
/// of `record::Log`.
pub fn measure([ops, offsets, children, unions, rebuilds]: [Column; 5], runs: usize) -> Column {
    let rows = Rows { ops, offsets, children };
    assert!(rows.max_arity() <= Narrow::MAX_ARITY);
    (0..runs).fold(Column::new(), |_, _| run(&rows, unions.as_chunks().0, rebuilds.as_chunks().0))
}

fn run(rows: &Rows, unions: &[[u32; 3]], rebuilds: &[[u32; 2]]) -> Column {
    let start = Instant::now();
    let mut graph = EGraph::default();
    let mut ids = Vec::with_capacity(rows.count());
    let mut unions_done = 0;
    for &[adds_before_rebuild, unions_before_rebuild] in rebuilds {
        for &[left, right, adds_before] in &unions[unions_done..unions_before_rebuild as usize] {
            add_until(adds_before, rows, &mut graph, &mut ids);
            graph.union(ids[left as usize], ids[right as usize]);
        }
        unions_done = unions_before_rebuild as usize;
        add_until(adds_before_rebuild, rows, &mut graph, &mut ids);
        graph.rebuild();
    }
    println!("{}", start.elapsed().as_secs_f64());
    partition(&graph, &ids)
}

fn add_until(end: u32, rows: &Rows, graph: &mut EGraph<Narrow, ()>, ids: &mut Vec<Id>) {
    for row in ids.len()..end as usize {
        let children = rows.children_of(row).iter().map(|&child| ids[child as usize]);
        ids.push(graph.add(Narrow::new(rows.ops[row], children)));
    }
}
