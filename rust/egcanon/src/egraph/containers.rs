//! Rows that stand for vectors, sets and maps of classes.
//!
//! Congruence merges equal containers like any other rows. What is left is to keep the unordered
//! ones in a normal form, and to match a container's holders again when its items merge.

use hashbrown::{HashMap, HashSet};

use super::EGraph;
use super::merging::Cause;
use crate::ids::{ClassId, Id, Row};
use crate::{OpId, Result};

/// How a container's items are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// As they were given.
    Sequence,
    /// By ascending id.
    Multiset,
    /// By ascending id, each once.
    Set,
    /// Each key and then its value, by the keys' ascending ids. Of equal keys, the one whose value
    /// has the least id is kept.
    Map,
}

#[derive(Clone, Default)]
pub(super) struct Containers {
    kinds: HashMap<u32, Container>,
    /// By representative, the containers that hold a class.
    holders: HashMap<ClassId, Vec<ClassId>>,
    pub absorbed: Vec<ClassId>,
    /// The rows from here on are yet to be entered in `holders`.
    pub first_new_row: usize,
}

impl Containers {
    #[inline]
    pub fn is_settled(&self, rows: usize) -> bool {
        self.absorbed.is_empty() && self.first_new_row == rows
    }
}

impl EGraph {
    /// Says that each row of `op`, which mustn't have any yet, is a container of its children.
    pub fn declare_container(&mut self, op: OpId, kind: Container) {
        let first_new_row = self.closure.num_rows();
        let new = || Box::new(Containers { first_new_row, ..Containers::default() });
        self.classes.containers.get_or_insert_with(new).kinds.insert(op.0, kind);
    }

    pub(super) fn container(&self, op: u32) -> Option<Container> {
        self.classes.containers.as_ref()?.kinds.get(&op).copied()
    }

    /// An unordered container's items in their normal form. None for any other row.
    pub(super) fn normal_items(&self, op: OpId, items: &[ClassId]) -> Option<Vec<ClassId>> {
        let kind = self.container(op.0).filter(|&kind| kind != Container::Sequence)?;
        let mut items: Vec<ClassId> = items.iter().map(|&id| self.find(id).unwrap_or(id)).collect();
        if kind == Container::Map {
            let mut pairs: Vec<[ClassId; 2]> = items.as_chunks().0.to_vec();
            pairs.sort_unstable();
            pairs.dedup_by_key(|&mut [key, _]| key);
            return Some(pairs.into_flattened());
        }
        items.sort_unstable();
        if kind == Container::Set {
            items.dedup();
        }
        Some(items)
    }

    /// Follows the rows and merges since the last call, which may add more of both. No round may
    /// be pending, and every class must have an id.
    pub(super) fn repair_containers(&mut self) -> Result<()> {
        let rows = self.closure.num_rows();
        let Some(mut containers) = self.classes.containers.take_if(|c| !c.is_settled(rows)) else {
            return Ok(());
        };
        let Containers { kinds, holders, absorbed, first_new_row } = &mut *containers;
        absorbed.sort_unstable();
        let mut changed = Vec::new();
        for id in absorbed.drain(..) {
            if let Some(mut moved) = holders.remove(&id) {
                changed.extend(moved.iter().map(|&holder| self.representative(holder)));
                holders.entry(self.representative(id)).or_default().append(&mut moved);
            }
        }
        let (mut unordered, mut touched) = (changed.clone(), HashSet::new());
        while let Some(container) = changed.pop() {
            if touched.insert(container.0) {
                let outer = holders.get(&container).into_iter().flatten();
                changed.extend(outer.map(|&holder| self.representative(holder)));
            }
        }
        self.classes.changes.iter_mut().for_each(|changes| changes.touched.extend(&touched));
        for row in (std::mem::replace(first_new_row, rows)..rows).map(Row::from_index) {
            let (op, items) = self.closure.row(row);
            if let Some(&kind) = kinds.get(&op).filter(|_| self.closure.is_live(row)) {
                let class = self.class_of(row);
                items.for_each(|item| holders.entry(self.id_of(item)).or_default().push(class));
                unordered.extend((kind != Container::Sequence).then_some(class));
            }
        }
        self.classes.containers = Some(containers);
        unordered.sort_unstable();
        unordered.dedup();
        // Every row is added before any union, since a look-up across one could depend on a race.
        let mut unions = Vec::new();
        for class in unordered {
            let (op, items) = self.row_of(class);
            unions.push([class, self.add_derived(op, &items)?]);
        }
        unions.into_iter().try_for_each(|[a, b]| {
            self.unite(self.leader_of_id(a.0), self.leader_of_id(b.0), Cause::default()).map(drop)
        })
    }
}
