//! A growing e-graph as an image, and back.

use super::EGraph;
use crate::error::refuse;
use crate::ids::{ClassId, Id, Leader, Row};
use crate::{Columns, Image, Operators, Result, Stop, Workers, memory};

/// All that is needed to make a graph again, but for its operators, functions, tables and proof log.
#[derive(Clone, Debug)]
pub struct Saved {
    /// The canonical image.
    pub image: Image,
    /// Each id that was merged away, with its representative.
    pub aliases: Vec<[u32; 2]>,
    /// As [`EGraph::to_image`] gives it.
    pub row_map: Vec<u32>,
    /// Whether each of the image's rows is subsumed, if any is.
    pub subsumed: Option<Vec<bool>>,
}

impl EGraph {
    /// Rebuilds, and gives the canonical image with these roots, and the row in it of each row
    /// that the starting image had or a caller added. Rules' and folds' rows aren't listed.
    pub fn to_image(&mut self, roots: &[ClassId], stop: Stop) -> Result<(Image, Vec<u32>)> {
        if let Some(place) = self.first_unknown(bytemuck::cast_slice(roots)) {
            refuse!("roots[{place}] names class {}, which has no row", roots[place].0);
        }
        self.rebuild(stop)?;
        let row_map = self.row_map()?;
        let mut columns = self.columns(&row_map, |leader| self.id_of(leader).0)?;
        columns.roots = memory::collected(roots.iter().map(|&id| self.representative(id).0))?;
        columns.costs = self.costs.column(&row_map, self.num_rows())?;
        let given = memory::collected(self.given_rows.iter().map(|row| row_map[row.index()].0))?;
        Ok((Image::trusted(columns, self.num_classes()), given))
    }

    /// The distinct rows, with each class under the id that `name` gives it.
    pub(super) fn columns(&self, row_map: &[Row], name: impl Fn(Leader) -> u32) -> Result<Columns> {
        let rows = self.num_rows();
        let mut eclasses = memory::with_capacity(rows)?;
        let mut columns = Columns {
            ops: memory::with_capacity(rows)?,
            child_offsets: memory::with_capacity(rows + 1)?,
            children: memory::with_capacity(
                self.counts.slots - self.closure.tally().dropped_slots,
            )?,
            commutative: memory::copied(self.commutative.commutative())?,
            ..Columns::default()
        };
        columns.child_offsets.push(0);
        for (row, place) in (0..).map(Row).zip(row_map) {
            if place.index() < eclasses.len() {
                continue;
            }
            let (op, leaders) = self.closure.row(row);
            let start = columns.children.len();
            columns.children.extend(leaders.map(&name));
            if self.is_commutative(op) {
                columns.children[start..].sort_unstable();
            }
            columns.ops.push(op);
            columns.child_offsets.push(columns.children.len() as u32);
            eclasses.push(name(self.leader_of(row)));
        }
        Ok(Columns { eclasses: Some(eclasses), ..columns })
    }

    /// Rebuilds, and gives what [`restore`](Self::restore) needs.
    pub fn save(&mut self, stop: Stop) -> Result<Saved> {
        let (image, row_map) = self.to_image(&[], stop)?;
        let mut aliases = Vec::new();
        for id in self.ids.issued()? {
            if self.representative(id) != id {
                memory::push(&mut aliases, [id.0, self.representative(id).0])?;
            }
        }
        Ok(Saved { image, aliases, row_map, subsumed: self.subsumed()? })
    }

    /// The graph that was saved, in which every id that it had issued still works.
    pub fn restore(saved: &Saved, operators: Operators, workers: Workers) -> Result<Self> {
        let mut graph = Self::from_image(&saved.image, operators, workers)?;
        saved.subsumed.iter().try_for_each(|flags| graph.set_subsumed(flags))?;
        if let Some(row) = saved.row_map.iter().find(|&&row| row as usize >= graph.num_rows()) {
            refuse!("the saved row map names row {row}, which the image lacks");
        }
        graph.given_rows = bytemuck::cast_vec(memory::copied(&saved.row_map)?);
        let mut aliases = memory::with_capacity(saved.aliases.len())?;
        for &[id, representative] in &saved.aliases {
            match graph.leader(ClassId(representative)) {
                Some(leader) if id > representative && graph.find(ClassId(id)).is_none() => {
                    aliases.push((ClassId(id), leader.row()));
                }
                _ => refuse!("saved id {id} can't have been merged into {representative}"),
            }
        }
        graph.ids = graph.ids.with_aliases(&aliases)?;
        Ok(graph)
    }
}
