//! Everything that `push` saves and `pop` brings back: the graph, and what each name means.

use std::sync::Arc;

use egcanon::extract::Costs;
use egcanon::{Access, ClassId, EGraph, OpId, TableId, Value, Workers};

use crate::advice;
use crate::error::{Error, Result};
use crate::primitives::{Callee, Closure, Primitives};
use crate::rulesets::{RulesetId, Rulesets};
use crate::sorts::{self, Kind, SortId, Sorts};
use crate::syntax::{BySymbol, Name, Symbol};

/// A constructor, relation or function, by the order of the declarations.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FunctionId(pub u32);

/// Where the engine keeps a function's rows.
#[derive(Clone, Copy)]
pub(crate) enum Storage {
    Constructor(OpId),
    /// A table whose outputs are [`Scope::present`] or [`Scope::subsumed`]. An entry has no class
    /// of its own, so one that is named by `let` or extracted also gets a row of the operator.
    Relation(TableId, OpId),
    Function(TableId),
}

/// A constructor, relation or function.
#[derive(Clone)]
pub(crate) struct Function {
    pub name: Arc<str>,
    pub inputs: Arc<[SortId]>,
    pub output: SortId,
    pub storage: Storage,
    pub cost: u64,
    pub is_extractable: bool,
    /// `:internal-hidden`: `print-size` leaves it out.
    pub is_hidden: bool,
    /// `:internal-let`: it stands for a global, so its bare name calls it.
    pub is_let: bool,
}

impl Function {
    pub fn callee(&self) -> Callee {
        match self.storage {
            Storage::Constructor(op) => Callee::Constructor(op),
            Storage::Relation(table, _) | Storage::Function(table) => Callee::Table(table),
        }
    }
}

/// What a top-level `let` bound.
#[derive(Clone)]
pub(crate) struct Global {
    pub name: Arc<str>,
    pub sort: SortId,
    /// It may have been merged into another since.
    pub class: ClassId,
}

/// Sorts, functions, globals and rulesets share one namespace.
#[derive(Clone, Copy, Default)]
pub(crate) enum Meaning {
    #[default]
    Free,
    Sort,
    Function(FunctionId),
    Global(u32),
    Ruleset(RulesetId),
}

pub(crate) struct Scope {
    pub graph: EGraph,
    pub sorts: Sorts,
    pub primitives: Primitives,
    pub functions: Vec<Function>,
    pub globals: Vec<Global>,
    pub rulesets: Rulesets,
    pub meanings: BySymbol<Meaning>,
    /// Whether a global has this name after its `$`, which bars it as a variable's.
    pub is_global_stem: BySymbol<bool>,
    /// For `:internal-uf`: a sort, and the constructor that maps its classes to those to extract.
    pub leader_tables: Vec<(SortId, Symbol)>,
    /// The sort of every relation's rows. Nothing can name it.
    pub relation_sort: SortId,
    /// The outputs of a relation's entries.
    pub present: ClassId,
    pub subsumed: ClassId,
}

impl Scope {
    pub fn new(workers: Workers) -> Result<Self> {
        let mut graph = EGraph::new(&[], workers)?;
        let mut sorts = Sorts::default();
        Ok(Self {
            relation_sort: sorts.declare("a relation's row", Kind::Eq, &mut graph)?,
            present: graph.add_leaf(&sorts::UNIT)?,
            subsumed: graph.add_leaf(&Value::Bool(false))?,
            graph,
            sorts,
            primitives: Primitives::default(),
            functions: Vec::new(),
            globals: Vec::new(),
            rulesets: Rulesets::default(),
            meanings: BySymbol::default(),
            is_global_stem: BySymbol::default(),
            leader_tables: Vec::new(),
        })
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            graph: self.graph.try_clone()?,
            sorts: self.sorts.clone(),
            primitives: self.primitives.clone(),
            functions: self.functions.clone(),
            globals: self.globals.clone(),
            rulesets: self.rulesets.clone(),
            meanings: self.meanings.clone(),
            is_global_stem: self.is_global_stem.clone(),
            leader_tables: self.leader_tables.clone(),
            ..*self
        })
    }

    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }

    /// What a name already is, as a message says it.
    pub fn describe(&self, symbol: Symbol) -> Option<&'static str> {
        Some(match self.meanings.get(symbol) {
            Meaning::Free => return None,
            Meaning::Sort => "a sort",
            Meaning::Global(_) => "a global",
            Meaning::Ruleset(_) => "a ruleset",
            Meaning::Function(id) => match self.function(id).storage {
                Storage::Constructor(_) => "a constructor",
                Storage::Relation(..) => "a relation",
                Storage::Function(_) => "a function",
            },
        })
    }

    pub fn require_free(&self, name: Name) -> Result<()> {
        match self.describe(name.symbol) {
            Some(what) => Err(name.form.error(format!("`{}` is already {what}", name.text))),
            None => Ok(()),
        }
    }

    /// The error for a name that isn't the `what` that is wanted. `known` lists those that are.
    pub fn not_a<'a>(&self, what: &str, name: Name, known: impl Iterator<Item = &'a str>) -> Error {
        name.form.error(match self.describe(name.symbol) {
            Some(other) => format!("`{}` is {other}, not a {what}", name.text),
            None => advice::unknown(what, name.text, known),
        })
    }

    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.iter().map(|function| &*function.name)
    }

    pub fn find_function(&self, name: Name) -> Result<FunctionId> {
        match self.meanings.get(name.symbol) {
            Meaning::Function(id) => Ok(id),
            _ if self.primitives.contains(name.text) => {
                Err(name.form.error(format!("`{}` is a primitive, not a table", name.text)))
            }
            _ => Err(self.not_a("table", name, self.function_names())),
        }
    }

    pub fn find_sort(&self, name: Name) -> Result<SortId> {
        let known = self.sorts.ids().map(|sort| self.sorts.name(sort));
        self.sorts.find(name.text).ok_or_else(|| self.not_a("sort", name, known))
    }

    pub fn find_ruleset(&self, name: Name) -> Result<RulesetId> {
        match self.meanings.get(name.symbol) {
            Meaning::Ruleset(id) => Ok(id),
            _ => Err(self.not_a("ruleset", name, self.rulesets.names()).catchable()),
        }
    }

    pub fn leader(&self, class: ClassId) -> ClassId {
        self.graph.find(class).expect("the class is in the graph")
    }

    /// Adds a row of an operator. Unlike [`EGraph::add`], it leaves the tables' new rows waiting.
    pub fn add_row(&mut self, op: OpId, children: &[ClassId]) -> Result<ClassId> {
        let class = Access::Write(&mut self.graph).row(op, children)?;
        Ok(class.expect("a row that is missing is added"))
    }

    /// A class as a register holds it: a base value, or else its leader.
    pub fn value_of(&self, sort: SortId, class: ClassId) -> Value {
        if sort.is_base() {
            self.graph.leaf_value(class).clone()
        } else {
            Value::Class(self.leader(class))
        }
    }

    /// Adds a row. Only a function's has an `output`. Tables take it in at the next rebuild.
    pub fn insert_row(
        &mut self,
        function: FunctionId,
        keys: &[ClassId],
        output: Option<ClassId>,
    ) -> Result<()> {
        match self.function(function).storage {
            Storage::Constructor(op) => drop(self.add_row(op, keys)?),
            Storage::Relation(table, _) | Storage::Function(table) => {
                self.graph.set(table, keys, output.unwrap_or(self.present))?;
            }
        }
        Ok(())
    }

    /// A function's rows in a rebuilt graph, end to end: each is its output and then its keys.
    pub fn rows_of(&self, function: FunctionId) -> Vec<ClassId> {
        let function = self.function(function);
        match function.storage {
            Storage::Relation(table, _) | Storage::Function(table) => {
                self.graph.entries(table).flatten().copied().collect()
            }
            Storage::Constructor(wanted) => {
                let mut rows = Vec::new();
                self.graph.visit_rows(|class, op, children, _| {
                    if op == wanted {
                        rows.push(class);
                        rows.extend_from_slice(children);
                    }
                });
                // The order of the visit may depend on the number of threads.
                let mut sorted: Vec<_> = rows.chunks(1 + function.inputs.len()).collect();
                sorted.sort_unstable();
                sorted.concat()
            }
        }
    }

    /// What each operator costs. As in egglog, a literal costs 1, and a container what its items do.
    pub fn costs(&self) -> Costs {
        let tables = self.functions.iter().filter_map(|function| {
            let (Storage::Constructor(op) | Storage::Relation(_, op)) = function.storage else {
                return None;
            };
            Some((op, if function.is_extractable { function.cost as f64 } else { f64::INFINITY }))
        });
        let containers = self.sorts.ids().filter_map(|sort| self.sorts.op(sort));
        let operators = self.graph.operators().iter();
        let closures = operators.filter(|(_, value)| value.as_object::<Closure>().is_some());
        tables.chain(containers.chain(closures.map(|(op, _)| op)).map(|op| (op, 0.0))).collect()
    }

    /// Each function that `print-size` lists and its number of rows in a rebuilt graph, by name.
    pub fn sizes(&self) -> Vec<(&str, usize)> {
        let by_op = self.graph.count_rows_by_operator(self.graph.operators().len());
        let size = |function: &Function| match function.storage {
            Storage::Constructor(op) => by_op.get(op.0 as usize).copied().unwrap_or(0),
            Storage::Relation(table, _) | Storage::Function(table) => self.graph.table_len(table),
        };
        let listed = self.functions.iter().filter(|f| !f.is_hidden && !f.is_let);
        let mut sizes: Vec<_> = listed.map(|function| (&*function.name, size(function))).collect();
        sizes.sort_unstable();
        sizes
    }
}
