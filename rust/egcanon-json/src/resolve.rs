//! Turns each child's name into a class.

use egcanon::{Error, Stop, Workers, memory};

use crate::NONE;
use crate::node_table::{BATCH, NodeTable, Probe};
use crate::nodes::Nodes;
use crate::references::Key;
use crate::strings::Quoted;

const SLOTS_BETWEEN_POLLS: usize = 1 << 21;

/// The class in each child slot. String children name nodes, and integer children name classes.
pub(crate) fn resolve_children(
    nodes: &Nodes,
    workers: &Workers,
    stop: Stop,
) -> Result<Vec<u32>, Error> {
    let table = NodeTable::new(nodes, workers, stop)?;
    let mut children: Vec<u32> = memory::zeroed(nodes.children.len())?;
    let all_keys = nodes.children.keys.chunks(SLOTS_BETWEEN_POLLS);
    for (classes, keys) in children.chunks_mut(SLOTS_BETWEEN_POLLS).zip(all_keys) {
        workers.chunks(classes, |start, classes| {
            for (classes, keys) in classes.chunks_mut(BATCH).zip(keys[start..].chunks(BATCH)) {
                resolve_batch(nodes, &table, &keys[..classes.len()], classes);
            }
        });
        if stop() {
            return Err(Error::Interrupted);
        }
    }
    match children.iter().position(|&class| class == NONE) {
        Some(slot) => Err(dangling(nodes, slot)),
        None => Ok(children),
    }
}

#[inline]
fn resolve_batch(nodes: &Nodes, table: &NodeTable, keys: &[Key], classes: &mut [u32]) {
    let text = |key| nodes.children.text(key);
    let probes = &mut [Probe::EMPTY; BATCH][..keys.len()];
    for (probe, &key) in probes.iter_mut().zip(keys) {
        *probe = if key.is_inline() { table.probe(key) } else { table.probe_name(text(key)) };
    }
    table.prefetch(probes, &nodes.classes.of_row);
    for ((class, &key), &probe) in classes.iter_mut().zip(keys).zip(&*probes) {
        let found = table.find(probe, || text(key));
        *class = match found {
            _ if key.names_a_class() => nodes.classes.names.find(text(key)).unwrap_or(NONE),
            Some(class) if key.is_inline() => class as u32,
            Some(row) => nodes.classes.of_row[row],
            None => NONE,
        };
    }
}

fn dangling(nodes: &Nodes, slot: usize) -> Error {
    let row = nodes.rows.child_offsets.partition_point(|&offset| offset as usize <= slot) - 1;
    let key = nodes.children.keys[slot];
    let name = nodes.children.any_text(key);
    let problem = match (key.names_a_class(), nodes.classes.names.find(&name)) {
        (true, _) => "names no class; integer children name classes",
        (false, None) => "names no node",
        (false, Some(_)) => "names no node; it is a class's id, but string children name nodes",
    };
    let (child, node) = (Quoted(&name), Quoted(nodes.rows.names.get(row)));
    nodes.rows.places[row].error(format_args!("child {child} of node {node} {problem}"))
}
