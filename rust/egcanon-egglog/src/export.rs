//! A program's graph, laid out as egglog's JSON export has it.
//!
//! Each row of a table is a node, in the class of its output. Each base value and each container
//! that a row holds is a node too.

use std::sync::Arc;

use egcanon::extract::Part;
use egcanon::{ClassId, Columns, Image, Stop, Value, Workers};
use egcanon_json::{Document, Strings, UNKNOWN_OP, class_entry};
use hashbrown::HashMap;

use crate::Program;
use crate::error::Result;
use crate::primitives::Closure;
use crate::scope::{Function, Scope, Storage};
use crate::sorts::{Kind, SortId};

impl Program {
    /// What [`egcanon_json::read`] makes of egglog's whole export, up to ids. The `roots` are
    /// expressions, which are added if they are new.
    pub fn export(&mut self, roots: &[&str]) -> Result<Document> {
        let roots = roots.iter().map(|text| self.class_of(text)).collect::<Result<Vec<_>>>()?;
        self.scope.graph.rebuild(&mut || false)?;
        let mut export = Export::new(&self.scope);
        for (function, rows) in self.scope.functions.iter().zip(rows_by_function(&self.scope)) {
            export.add_table(function, &rows)?;
        }
        for (sort, class) in roots {
            let root = export.class(sort, class)?;
            export.columns.roots.push(root);
        }
        export.add_values()?;
        export.finish()
    }

    /// The classes of these expressions, and a copy of the rows that they reach at the costs of
    /// [`extract`](Self::extract), for a caller with a solver of its own.
    pub fn part(&mut self, texts: &[&str], stop: Stop) -> Result<(Vec<ClassId>, Part)> {
        let roots = texts.iter().map(|text| Ok(self.class_of(text)?.1));
        let (roots, costs) = (roots.collect::<Result<Vec<_>>>()?, self.scope.costs());
        let part = self.scope.graph.part(&roots, &costs, stop)?;
        Ok((roots.into_iter().map(|root| self.scope.leader(root)).collect(), part))
    }
}

/// Whether it is subsumed, its output, and its inputs.
type Row = (bool, ClassId, Vec<ClassId>);

fn rows_by_function(scope: &Scope) -> Vec<Vec<Row>> {
    let mut by_op = HashMap::<_, Vec<Row>>::new();
    scope.graph.visit_rows(|class, op, children, is_subsumed| {
        by_op.entry(op).or_default().push((is_subsumed, class, children.to_vec()));
    });
    let rows_of = |function: &Function| match function.storage {
        Storage::Constructor(op) => {
            let mut rows = by_op.remove(&op).unwrap_or_default();
            rows.sort_unstable(); // The order of the visit may depend on the number of threads.
            rows
        }
        Storage::Relation(table, _) | Storage::Function(table) => {
            let is_relation = matches!(function.storage, Storage::Relation(..));
            let row = |entry: &[ClassId]| {
                (is_relation && entry[0] == scope.subsumed, entry[0], entry[1..].to_vec())
            };
            scope.graph.entries(table).map(row).collect()
        }
    };
    scope.functions.iter().map(rows_of).collect()
}

/// One class of the export.
struct Class {
    sort_name: Arc<str>,
    /// What it is in the graph. A relation's row has a class only in the export.
    source: Option<(SortId, ClassId)>,
    has_node: bool,
}

#[derive(Default)]
struct Names {
    ops: Strings,
    classes: Strings,
    nodes: Strings,
}

struct Export<'a> {
    scope: &'a Scope,
    columns: Columns,
    eclasses: Vec<u32>,
    costs: Vec<f64>,
    subsumed: Vec<bool>,
    names: Names,
    classes: Vec<Class>,
    class_ids: HashMap<(SortId, ClassId), u32>,
    /// The names of the globals that each class is bound to.
    lets: HashMap<(SortId, ClassId), Vec<&'a str>>,
}

impl<'a> Export<'a> {
    fn new(scope: &'a Scope) -> Self {
        let mut lets = HashMap::<_, Vec<_>>::new();
        for global in &scope.globals {
            lets.entry((global.sort, scope.leader(global.class))).or_default().push(&*global.name);
        }
        Self {
            scope,
            columns: Columns { child_offsets: vec![0], ..Columns::default() },
            eclasses: Vec::new(),
            costs: Vec::new(),
            subsumed: Vec::new(),
            names: Names::default(),
            classes: Vec::new(),
            class_ids: HashMap::new(),
            lets,
        }
    }

    fn new_class(&mut self, class: Class, number: usize) -> Result<u32> {
        self.names.classes.push(&format!("{}-{number}", class.sort_name))?;
        self.classes.push(class);
        Ok(self.classes.len() as u32 - 1)
    }

    fn class(&mut self, sort: SortId, class: ClassId) -> Result<u32> {
        let key = (sort, self.scope.leader(class));
        if let Some(&id) = self.class_ids.get(&key) {
            return Ok(id);
        }
        let sort_name = self.scope.sorts.shared_name(sort);
        let class = Class { sort_name, source: Some(key), has_node: false };
        let id = self.new_class(class, key.1.0 as usize)?;
        self.class_ids.insert(key, id);
        Ok(id)
    }

    fn new_op(&mut self, name: &str) -> Result<u32> {
        self.names.ops.push(name)?;
        Ok(self.names.ops.len() as u32 - 1)
    }

    /// Ends a node whose children have been added.
    fn add_node(
        &mut self,
        name: &str,
        op: u32,
        class: u32,
        cost: f64,
        is_subsumed: bool,
    ) -> Result<()> {
        self.names.nodes.push(name)?;
        self.columns.ops.push(op);
        self.columns.child_offsets.push(self.columns.children.len() as u32);
        self.eclasses.push(class);
        self.costs.push(cost);
        self.subsumed.push(is_subsumed);
        self.classes[class as usize].has_node = true;
        Ok(())
    }

    fn add_table(&mut self, function: &'a Function, rows: &[Row]) -> Result<()> {
        if function.is_let || rows.is_empty() {
            for &(_, output, _) in rows {
                self.lets.entry((function.output, output)).or_default().push(&function.name);
            }
            return Ok(());
        }
        let op = self.new_op(&function.name)?;
        let own_sort = Arc::<str>::from(format!("@{}Sort", function.name));
        for (number, (is_subsumed, output, inputs)) in rows.iter().enumerate() {
            let class = if let Storage::Relation(..) = function.storage {
                self.new_class(
                    Class { sort_name: own_sort.clone(), source: None, has_node: true },
                    number,
                )?
            } else {
                self.class(function.output, *output)?
            };
            for (&sort, &input) in function.inputs.iter().zip(inputs) {
                let child = self.class(sort, input)?;
                self.columns.children.push(child);
            }
            let name = format!("function-{number}-{}", function.name);
            self.add_node(&name, op, class, function.cost as f64, *is_subsumed)?;
        }
        Ok(())
    }

    /// Adds the node of each base value and container, and one for each class that has lost all.
    fn add_values(&mut self) -> Result<()> {
        let Scope { graph, sorts, .. } = self.scope;
        let mut container_ops = HashMap::new();
        // A container's items may add classes, which this loop then reaches too.
        for id in 0.. {
            let Some(&Class { source, has_node, .. }) = self.classes.get(id) else { break };
            let Some((sort, class)) = source else { continue };
            let (prefix, op, cost) = match sorts.kind(sort) {
                Kind::Eq if has_node => continue,
                Kind::Eq => ("dummy", self.new_op(UNKNOWN_OP)?, f64::INFINITY),
                Kind::Base => {
                    ("primitive", self.new_op(&label(sort, graph.leaf_value(class)))?, 1.0)
                }
                kind => {
                    let (op, items) = graph.row_of(class);
                    for (place, item) in items.into_iter().enumerate() {
                        let child =
                            self.class(sorts.item(sort, op, place, graph.operators()), item)?;
                        self.columns.children.push(child);
                    }
                    let name = match (Closure::of(op, graph.operators()), kind) {
                        (Some(closure), _) => (*closure.name).into(),
                        (_, Kind::Pair(..)) => sorts.name(sort).into(),
                        _ => sorts.head(sort, op, 1, graph.operators()),
                    };
                    let op = match container_ops.get(&(sort, name.clone())) {
                        Some(&op) => op,
                        None => self.new_op(&name)?,
                    };
                    container_ops.insert((sort, name), op);
                    ("primitive", op, 1.0)
                }
            };
            let name = format!("{prefix}-{}", self.names.classes.get(id));
            self.add_node(&name, op, id as u32, cost, false)?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Document> {
        let (mut entries, mut numbers) = (Strings::default(), HashMap::new());
        let mut entry_of_class = Vec::new();
        for class in &self.classes {
            let lets = class.source.and_then(|source| self.lets.get(&source));
            let number = *numbers.entry((&class.sort_name, lets)).or_insert(entries.len());
            if number == entries.len() {
                let names = lets.map(|names| names.join(", "));
                let lets = names.as_deref().map(|names| ("let", names));
                entries
                    .push(&class_entry(lets.into_iter().chain([("type", &*class.sort_name)]))?)?;
            }
            entry_of_class.push(number as u32);
        }
        if !self.subsumed.contains(&true) {
            self.subsumed.clear();
        }
        self.columns.eclasses = Some(self.eclasses);
        self.columns.costs = self.costs.iter().any(|&cost| cost != 1.0).then_some(self.costs);
        let is_spelling = self.names.ops.iter().map(|name| Value::from_spelling(name).is_some());
        Ok(Document {
            image: Image::new(self.columns, &Workers::default())?,
            is_spelling: is_spelling.collect(),
            op_names: self.names.ops,
            class_names: self.names.classes,
            node_names: self.names.nodes,
            subsumed: self.subsumed,
            entries,
            entry_of_class,
            unused_class_data: String::new(),
            dropped_roots: Strings::default(),
            collided: None,
        })
    }
}

/// A base value as the export spells it, which is how Rust's `Debug` does.
fn label(sort: SortId, value: &Value) -> String {
    match (sort, value) {
        (_, Value::Float(number)) => format!("{number:?}"),
        (_, Value::Text(text)) => format!("{text:?}"),
        (_, Value::Fraction(ratio)) => format!("{ratio:?}"),
        (SortId::BIG_RAT, whole) => format!("Ratio {{ numer: {whole}, denom: 1 }}"),
        (SortId::BIG_INT, whole) => whole.to_string(),
        _ => sort.show(value).to_string(),
    }
}
