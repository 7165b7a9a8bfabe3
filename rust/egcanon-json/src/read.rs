//! From text to an image: parse, turn names into ids, key the operators, look for collisions.

use egcanon::{Columns, Error, Image, Stop, Workers, memory};

use crate::class_data::class_types;
use crate::collisions::{Collided, Collisions, find_collisions};
use crate::operators::Operators;
use crate::parse::{Parsed, parse};
use crate::resolve::resolve_children;
use crate::table::Interner;
use crate::{Labels, Source, Strings};

/// An image, and the rest of what its file says.
#[derive(Debug)]
pub struct Document {
    /// One row a node, in the file's order. Classes and operators count up as they first appear.
    pub image: Image,
    /// Each operator's text. Operators of different types may share one.
    pub op_names: Strings,
    /// Whether each of those stands for what [`Value::from_spelling`](egcanon::Value::from_spelling)
    /// makes of it, such as a number, and not for itself.
    pub is_spelling: Vec<bool>,
    /// Each class's id in the file.
    pub class_names: Strings,
    /// Each row's id in the file.
    pub node_names: Strings,
    /// Whether each row is subsumed. Empty if none is.
    pub subsumed: Vec<bool>,
    /// The distinct entries of `class_data`, each a JSON object of strings.
    pub entries: Strings,
    /// Each class's index in `entries`, or [`NONE`](crate::NONE).
    pub entry_of_class: Vec<u32>,
    /// The part of `class_data` that names no class, as a JSON object. Empty if there is none.
    pub unused_class_data: String,
    /// The roots that name no class, and which the image therefore lacks.
    pub dropped_roots: Strings,
    /// The collisions, if they were looked for and there are any.
    pub collided: Option<Collided>,
}

impl Document {
    /// What [`write`](crate::write) needs to write the image back.
    pub fn labels(&self) -> Labels<'_> {
        Labels {
            op_names: &self.op_names,
            is_spelling: &self.is_spelling,
            class_names: &self.class_names,
            node_names: Some(&self.node_names),
            subsumed: &self.subsumed,
            entries: &self.entries,
            entry_of_class: &self.entry_of_class,
            unused_class_data: &self.unused_class_data,
        }
    }
}

/// Reads UTF-8 JSON, and merges nothing. Gives up with `Interrupted` once `stop` returns true.
pub fn read(
    source: &mut dyn Source,
    collisions: Collisions,
    workers: &Workers,
    stop: Stop,
) -> Result<Document, Error> {
    let Parsed { mut nodes, roots, entries } = parse(source, workers, stop)?;
    let children = resolve_children(&nodes, workers, stop)?;
    (nodes.children, nodes.rows.places) = Default::default();
    let (roots, dropped_roots) = resolve_roots(&roots, &nodes.classes.names)?;
    let data = entries.resolve(&nodes.classes.names)?;

    let types = class_types(&data.entries, &data.entry_of_class)?;
    let type_of_row = |row: usize| types[nodes.classes.of_row[row] as usize];
    let ops = Operators::new(nodes.op_labels, type_of_row, stop)?;
    let columns = Columns {
        ops: ops.of_row,
        child_offsets: nodes.rows.child_offsets,
        children,
        eclasses: Some(nodes.classes.of_row),
        costs: nodes.rows.costs.iter().any(|&cost| cost != 1.0).then_some(nodes.rows.costs),
        commutative: ops.commutative,
        roots,
    };
    let mut image = Image::new(columns, workers)?;
    let (mut op_names, mut is_spelling) = (ops.names, ops.is_spelling);
    let collided = match collisions {
        Collisions::Ignore => None,
        _ => find_collisions(&image, workers, stop)?,
    };
    if let (Collisions::Separate, Some(collided)) = (collisions, &collided) {
        let ops = Operators::separated(&image, (&op_names, &is_spelling), &collided.involved)?;
        image = with_operators(&image, ops.of_row, ops.commutative, workers)?;
        (op_names, is_spelling) = (ops.names, ops.is_spelling);
    }
    Ok(Document {
        image,
        op_names,
        is_spelling,
        class_names: nodes.classes.names.strings,
        node_names: nodes.rows.names,
        subsumed: if nodes.rows.subsumed.contains(&true) {
            nodes.rows.subsumed
        } else {
            Vec::new()
        },
        entries: data.entries,
        entry_of_class: data.entry_of_class,
        unused_class_data: data.unused,
        dropped_roots,
        collided,
    })
}

fn with_operators(
    image: &Image,
    ops: Vec<u32>,
    commutative: Vec<u32>,
    workers: &Workers,
) -> Result<Image, Error> {
    let columns = Columns {
        ops,
        child_offsets: memory::copied(image.child_offsets())?,
        children: memory::copied(image.children())?,
        eclasses: Some(memory::copied(image.eclasses())?),
        costs: image.costs().map(memory::copied).transpose()?,
        commutative,
        roots: memory::copied(image.roots())?,
    };
    Image::new(columns, workers)
}

fn resolve_roots(names: &Strings, classes: &Interner) -> Result<(Vec<u32>, Strings), Error> {
    let (mut roots, mut dropped) = (memory::with_capacity(names.len())?, Strings::default());
    for name in names.iter() {
        match classes.find(name) {
            Some(class) => roots.push(class),
            None => dropped.push(name)?,
        }
    }
    Ok((roots, dropped))
}
