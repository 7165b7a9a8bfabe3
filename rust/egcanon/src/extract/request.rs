//! What to extract, and how that turns an image into a graph.

use hashbrown::HashMap;

use super::graph::Graph;
use super::lists::Lists;
use super::part::{Labels, Part};
use crate::error::refuse;
use crate::ids::{ClassId, DenseId, Id, OpId, Row};
use crate::{Image, Result, memory};

/// The roots to extract, and what rows cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    /// Class ids. Repeats count once.
    pub roots: &'a [u32],
    /// A cost for each row, in place of the image's. A row of infinite cost is never chosen.
    pub costs: Option<&'a [f64]>,
    /// For each row, whether it must not be chosen.
    pub subsumed: Option<&'a [bool]>,
}

impl Request<'_> {
    /// The rows of `image` that the roots can reach and that may be chosen.
    pub(super) fn part(&self, image: &Image) -> Result<Part> {
        check_length("costs", self.costs, image)?;
        check_length("subsumed", self.subsumed, image)?;
        let dense = image.dense()?;
        let members =
            Lists::grouped(dense.bound, dense.row_classes().iter().copied().zip((0..).map(Row)))?;
        let mut roots = memory::with_capacity(self.roots.len())?;
        for &root in self.roots {
            let class =
                dense.to_dense(root).map(DenseId).filter(|&class| !members.get(class).is_empty());
            let Some(class) = class else {
                refuse!("root {root} names no class; if it was merged, use `find` for its new id")
            };
            roots.push(class);
        }
        let costs = self.costs.or(image.costs());
        let allowed = |&&row: &&Row| !self.subsumed.is_some_and(|subsumed| subsumed[row.index()]);
        let mut graph = Graph::reachable(dense.bound, &roots, |class, out| {
            for &row in members.get(class).iter().filter(allowed) {
                let cost = costs.map_or(Ok(1.0), |costs| check_cost(row, costs[row.index()]))?;
                if cost.is_finite() {
                    out.row(row, cost, &dense.child_classes()[image.slots_of(row.index())])?;
                }
            }
            Ok(())
        })?;
        let rows: Vec<u32> = bytemuck::cast_vec(graph.take_origins()?);
        let public = |class: DenseId| dense.ids.map_or(class.0, |ids| ids[class.index()]);
        let id_of = |class| ClassId(public(graph.source(class)));
        let labels = Labels {
            ops: memory::collected(rows.iter().map(|row| OpId(image.ops()[row.index()])))?,
            ids: memory::collected(graph.class_ids().map(id_of))?,
            rows,
            commutative: memory::copied(image.commutative())?,
            values: HashMap::new(),
        };
        Ok(Part { graph, labels })
    }
}

fn check_length<T>(name: &str, column: Option<&[T]>, image: &Image) -> Result<()> {
    let rows = image.num_rows();
    match column.map(<[T]>::len) {
        Some(length) if length != rows => refuse!("{name} has {length} entries for {rows} rows"),
        _ => Ok(()),
    }
}

fn check_cost(row: Row, cost: f64) -> Result<f64> {
    if cost < 0.0 || cost.is_nan() {
        let Row(row) = row;
        refuse!("costs[{row}] is {cost}, but extraction can't use a negative or NaN cost");
    }
    Ok(cost)
}
