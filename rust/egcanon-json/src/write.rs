//! Writes an image so that the egraph-serialize crate can read it, and `read` loses nothing.

use std::io::Write;

use egcanon::{Error, Image, Value, memory};

use crate::class_data::class_types;
use crate::strings::{Quoted, push_json, push_raw};
use crate::table::{Interner, Table};
use crate::{COMMUTATIVE_KEY, INFINITE_KEY, NONE, OPERATOR_KEY, STRING_KEY, Strings, UNKNOWN_OP};

const CHUNK_BYTES: usize = 1 << 20;

/// Stands in for infinity, because the egraph-serialize crate refuses `null` and `1e999`.
const HUGE_COST: f64 = 1e308;

/// What a file says beyond an image's columns. [`Document`](crate::Document) explains the fields.
#[derive(Clone, Copy, Debug)]
pub struct Labels<'a> {
    /// By operator id.
    pub op_names: &'a Strings,
    /// By operator id. A name that reads as a number but isn't marked here is written as a string.
    pub is_spelling: &'a [bool],
    /// By class id. No two classes of the image may share one.
    pub class_names: &'a Strings,
    /// By row, all different. Left out, a class's rows are `CLASS.0`, `CLASS.1` and so on.
    pub node_names: Option<&'a Strings>,
    /// By row, or empty.
    pub subsumed: &'a [bool],
    /// JSON objects of strings.
    pub entries: &'a Strings,
    /// By class id, or empty.
    pub entry_of_class: &'a [u32],
    /// A JSON object, or empty.
    pub unused_class_data: &'a str,
}

/// Hands the JSON to `sink` in chunks. Labels that can't be written fail before the first chunk.
pub fn write(
    image: &Image,
    labels: &Labels,
    sink: &mut dyn FnMut(&[u8]) -> Result<(), Error>,
) -> Result<(), Error> {
    check_coverage(image, labels)?;
    let mut writer = Writer {
        image,
        labels,
        first_rows: first_rows(image, labels.class_names)?,
        rows_written: memory::zeroed(labels.class_names.len())?,
        needs_number: ambiguous_operators(image, labels)?,
        needs_string_key: misread_strings(labels)?,
        out: Vec::new(),
        sink,
    };
    writer.document()
}

fn check_coverage(image: &Image, labels: &Labels) -> Result<(), Error> {
    let covers = |names: &Strings, ids: &[u32]| ids.iter().all(|&id| (id as usize) < names.len());
    let fits = covers(labels.op_names, image.ops())
        && labels.is_spelling.len() == labels.op_names.len()
        && covers(labels.class_names, image.eclasses())
        && labels.node_names.is_none_or(|names| names.len() == image.num_rows())
        && [0, image.num_rows()].contains(&labels.subsumed.len());
    if fits { Ok(()) } else { Err(Error::Input("the labels don't cover the image".into())) }
}

/// Each class's first row. Refuses classes that share a name, which a reader would take for one.
fn first_rows(image: &Image, names: &Strings) -> Result<Vec<u32>, Error> {
    let mut first_rows = memory::filled(names.len(), NONE)?;
    let mut table = Table::with_capacity(image.num_classes())?;
    for (row, &class) in (0..).zip(image.eclasses()) {
        if first_rows[class as usize] != NONE {
            continue;
        }
        first_rows[class as usize] = row;
        let name = names.get(class as usize);
        if table.insert_string(names, name, class)? != class {
            let name = Quoted(name);
            let cause = format!("two classes are named {name}, and JSON would make them one");
            return Err(Error::Input(cause));
        }
    }
    Ok(first_rows)
}

/// For each operator, whether a reader that goes by text and type would split it or confuse it.
fn ambiguous_operators(image: &Image, labels: &Labels) -> Result<Vec<bool>, Error> {
    let types = class_types(labels.entries, labels.entry_of_class)?;
    let mut ambiguous = memory::filled(labels.op_names.len(), false)?;
    let mut keys: Vec<Option<(u32, u32)>> = memory::filled(labels.op_names.len(), None)?;
    let (mut texts, mut table) = (Interner::default(), Table::default());
    let unknown = texts.intern(UNKNOWN_OP)?;
    for (&op, &class) in image.ops().iter().zip(image.eclasses()) {
        let class_type = types.get(class as usize).copied().unwrap_or(NONE);
        if let Some((text, first_type)) = keys[op as usize] {
            ambiguous[op as usize] |= text == unknown || first_type != class_type;
            continue;
        }
        let key = (texts.intern(labels.op_names.get(op as usize))?, class_type);
        keys[op as usize] = Some(key);
        if key.0 != unknown {
            let is_key = |other| keys[other as usize] == Some(key);
            ambiguous[op as usize] = table.find_or_insert(table.hash(key), op, is_key)? != op;
        }
    }
    Ok(ambiguous)
}

/// For each operator, whether it is a string that a reader would take for something else.
fn misread_strings(labels: &Labels) -> Result<Vec<bool>, Error> {
    let is_misread = |op: usize| {
        !labels.is_spelling[op] && Value::from_spelling(labels.op_names.get(op)).is_some()
    };
    memory::collected((0..labels.op_names.len()).map(is_misread))
}

struct Writer<'a> {
    image: &'a Image,
    labels: &'a Labels<'a>,
    first_rows: Vec<u32>,
    rows_written: Vec<u32>,
    needs_number: Vec<bool>,
    needs_string_key: Vec<bool>,
    out: Vec<u8>,
    sink: &'a mut dyn FnMut(&[u8]) -> Result<(), Error>,
}

impl Writer<'_> {
    fn document(&mut self) -> Result<(), Error> {
        let (image, labels) = (self.image, self.labels);
        self.raw("{\n  \"nodes\": {")?;
        for row in 0..image.num_rows() {
            self.start_line(row)?;
            self.node(row)?;
        }
        self.raw("\n  },\n  \"root_eclasses\": [")?;
        for (index, &root) in image.roots().iter().enumerate() {
            self.start_line(index)?;
            self.class_name(root)?;
        }
        self.raw("\n  ],\n  \"class_data\": {")?;
        let mut lines = 0;
        for (class, &entry) in (0..).zip(labels.entry_of_class) {
            let exists = self.first_rows.get(class as usize).is_some_and(|&row| row != NONE);
            if exists && (entry as usize) < labels.entries.len() {
                self.start_line(lines)?;
                self.class_name(class)?;
                self.raw(": ")?;
                self.raw(labels.entries.get(entry as usize))?;
                lines += 1;
            }
        }
        let unused = labels.unused_class_data.strip_prefix('{').and_then(|s| s.strip_suffix('}'));
        if let Some(members) = unused.filter(|members| !members.is_empty()) {
            self.start_line(lines)?;
            self.raw(members)?;
        }
        self.raw("\n  }\n}\n")?;
        (self.sink)(&self.out)
    }

    fn start_line(&mut self, index: usize) -> Result<(), Error> {
        if self.out.len() >= CHUNK_BYTES {
            (self.sink)(&self.out)?;
            self.out.clear();
        }
        self.raw(if index == 0 { "\n    " } else { ",\n    " })
    }

    fn node(&mut self, row: usize) -> Result<(), Error> {
        let (image, labels) = (self.image, self.labels);
        let (op, class) = (image.ops()[row] as usize, image.eclasses()[row]);
        let rank = self.rows_written[class as usize];
        self.rows_written[class as usize] += 1;
        self.node_name(row, class, rank)?;
        self.raw(": {\"op\": ")?;
        push_json(&mut self.out, labels.op_names.get(op))?;
        self.raw(", \"children\": [")?;
        for (index, &child) in image.children_of(row).iter().enumerate() {
            self.raw(if index == 0 { "" } else { ", " })?;
            self.node_name(self.first_rows[child as usize] as usize, child, 0)?;
        }
        self.raw("], \"eclass\": ")?;
        self.class_name(class)?;
        self.cost(image.costs().map_or(1.0, |costs| costs[row]))?;
        let subsumed = labels.subsumed.get(row) == Some(&true);
        self.raw(if subsumed { ", \"subsumed\": true" } else { ", \"subsumed\": false" })?;
        if self.needs_number[op] {
            self.short(format_args!(", \"{OPERATOR_KEY}\": {op}"))?;
        }
        if self.needs_string_key[op] {
            self.short(format_args!(", \"{STRING_KEY}\": true"))?;
        }
        if image.is_commutative(op as u32) {
            self.short(format_args!(", \"{COMMUTATIVE_KEY}\": true"))?;
        }
        self.raw("}")
    }

    fn cost(&mut self, cost: f64) -> Result<(), Error> {
        if cost.is_finite() {
            return self.short(format_args!(", \"cost\": {cost:?}"));
        }
        let cost = HUGE_COST.copysign(cost);
        self.short(format_args!(", \"cost\": {cost:?}, \"{INFINITE_KEY}\": true"))
    }

    /// Writes the name of `row`, which has `rank` rows of its class before it.
    fn node_name(&mut self, row: usize, class: u32, rank: u32) -> Result<(), Error> {
        if let Some(names) = self.labels.node_names {
            return push_json(&mut self.out, names.get(row));
        }
        self.class_name(class)?;
        self.out.pop();
        if rank == 0 { self.raw(".0\"") } else { self.short(format_args!(".{rank}\"")) }
    }

    fn class_name(&mut self, class: u32) -> Result<(), Error> {
        push_json(&mut self.out, self.labels.class_names.get(class as usize))
    }

    fn raw(&mut self, json: &str) -> Result<(), Error> {
        push_raw(&mut self.out, json)
    }

    /// Writes a few keys and numbers.
    fn short(&mut self, json: std::fmt::Arguments) -> Result<(), Error> {
        memory::reserve(&mut self.out, 128)?;
        self.out.write_fmt(json).map_err(|_| Error::OutOfMemory)
    }
}
