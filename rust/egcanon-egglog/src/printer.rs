//! Prints classes as their cheapest terms, in egglog's words.

use std::cmp::Ordering;
use std::fmt::Write;
use std::ops::Range;

use egcanon::extract::{Costs, Trees};
use egcanon::{ClassId, Container, OpId, Stop, Value};
use hashbrown::HashMap;

use crate::error::{Error, Result};
use crate::limits::MAX_PRINTED_BYTES;
use crate::scope::{Function, FunctionId, Scope, Storage};
use crate::sorts::{Kind, SortId};

/// So many roots of one graph get the trees below them alone, and the next gets the whole graph's.
const SINGLE_ROOTS: usize = 4;

/// A term, by its place in a [`Printer`].
pub(crate) type TermId = usize;

struct Term {
    /// A literal's text, or what follows a call's `(`, as a range of [`Printer::heads`].
    head: Range<usize>,
    /// A literal's value.
    value: Option<(SortId, Value)>,
    children: Range<usize>,
    /// The bytes of its whole text.
    length: usize,
    /// The serial number of the last `write` that met it, and where that put its text.
    written: (usize, usize),
}

#[derive(Default)]
struct Declared {
    /// The numbers of sorts, functions and operators that this was made from.
    counts: [usize; 3],
    costs: Costs,
    functions: HashMap<OpId, FunctionId>,
}

impl Declared {
    fn update(&mut self, scope: &Scope) {
        let counts =
            [scope.sorts.ids().len(), scope.functions.len(), scope.graph.operators().len()];
        if counts != self.counts {
            let by_op =
                (0..).zip(&scope.functions).filter_map(|(id, function)| match function.storage {
                    Storage::Constructor(op) | Storage::Relation(_, op) => {
                        Some((op, FunctionId(id)))
                    }
                    Storage::Function(_) => None,
                });
            *self = Self { counts, costs: scope.costs(), functions: by_op.collect() };
        }
    }

    fn function<'a>(&self, scope: &'a Scope, op: OpId) -> Option<&'a Function> {
        self.functions.get(&op).map(|&id| scope.function(id))
    }
}

/// The cheapest terms of a graph. It serves until the graph changes.
#[derive(Default)]
pub(crate) struct Printer {
    version: usize,
    /// Found on first need, since tables of base values have none.
    trees: Option<Trees>,
    /// How many times they have been found for this version.
    searches: usize,
    /// The operators' costs, and each constructor by its operator. They outlast a version.
    declared: Declared,
    terms: Vec<Term>,
    by_class: HashMap<(ClassId, SortId), TermId>,
    heads: String,
    children: Vec<TermId>,
    writes: usize,
}

impl Printer {
    /// Readies the printer for the class `root`, or else for any class, of these sorts.
    pub fn prepare(
        &mut self,
        scope: &mut Scope,
        sorts: &[SortId],
        root: Option<ClassId>,
        stop: Stop,
    ) -> Result<()> {
        if self.version != scope.graph.version() {
            let declared = std::mem::take(&mut self.declared);
            *self = Self { version: scope.graph.version(), declared, ..Self::default() };
        }
        if self.searches > SINGLE_ROOTS || sorts.iter().all(|sort| sort.is_base()) {
            return Ok(());
        }
        self.declared.update(scope);
        let (graph, costs) = (&mut scope.graph, &self.declared.costs);
        (self.trees, self.searches) = match root.filter(|_| self.searches < SINGLE_ROOTS) {
            Some(root) => (Some(Trees::below(graph, &[root], costs, stop)?), self.searches + 1),
            None => (Some(Trees::new(graph, costs, stop)?), usize::MAX),
        };
        Ok(())
    }

    fn trees(&self) -> &Trees {
        self.trees.as_ref().expect("the printer has been prepared")
    }

    /// A leader's cheapest term, or None if all of its terms are unextractable.
    pub fn best(&mut self, scope: &Scope, root: ClassId, sort: SortId) -> Option<TermId> {
        let (mut pending, mut children) = (vec![(root, sort)], Vec::new());
        while let Some(&(class, sort)) = pending.last() {
            if self.by_class.contains_key(&(class, sort)) {
                pending.pop();
                continue;
            }
            let term = if sort.is_base() {
                self.literal(sort, scope.graph.leaf_value(class))
            } else {
                let (op, classes) = self.best_row(class)?;
                let waiting = pending.len();
                children.clear();
                for child in self.with_sorts(scope, sort, op, classes) {
                    match self.by_class.get(&child) {
                        Some(&term) => children.push(term),
                        None => pending.push(child),
                    }
                }
                if pending.len() > waiting {
                    continue;
                }
                self.row(scope, sort, op, &mut children)
            };
            self.by_class.insert((class, sort), term);
        }
        Some(self.by_class[&(root, sort)])
    }

    /// Of a class's cheapest rows, that of the constructor that was declared first, as in egglog.
    fn best_row(&self, class: ClassId) -> Option<(OpId, &[ClassId])> {
        let trees = self.trees();
        let (cost, best) = (trees.cost(class)?, trees.best(class)?);
        // A row that costs no more than one of its children may close a cycle.
        let is_above = |row: &[ClassId]| row.iter().all(|&child| trees.cost(child) < Some(cost));
        let tied = trees.variants(class, usize::MAX).into_iter().take_while(|row| row.0 == cost);
        let tied = tied.filter(|(_, _, row)| is_above(row)).map(|(_, op, row)| (op, row));
        [best].into_iter().chain(tied).min_by_key(|&(op, _)| op)
    }

    /// Up to `count` of a leader's rows over their children's cheapest terms, cheapest first.
    pub fn variants(
        &mut self,
        scope: &Scope,
        class: ClassId,
        sort: SortId,
        count: usize,
    ) -> Vec<TermId> {
        if *scope.sorts.kind(sort) != Kind::Eq {
            return self.best(scope, class, sort).into_iter().collect();
        }
        let name = |op| self.declared.function(scope, op).map(|function| &function.name);
        let mut rows = self.trees().variants(class, usize::MAX);
        // egglog breaks ties by name.
        rows.sort_by(|a, b| a.0.total_cmp(&b.0).then_with(|| name(a.1).cmp(&name(b.1))));
        let rows = rows.into_iter().take(count);
        let rows: Vec<(OpId, Vec<_>)> = rows
            .map(|(_, op, row)| (op, self.with_sorts(scope, sort, op, row).collect()))
            .collect();
        let term = |(op, children): (OpId, Vec<_>)| {
            let children = children.into_iter().map(|(class, sort)| self.best(scope, class, sort));
            let mut children = children.collect::<Option<Vec<_>>>()?;
            Some(self.row(scope, sort, op, &mut children))
        };
        rows.into_iter().filter_map(term).collect()
    }

    /// A row's children, each with its sort.
    fn with_sorts(
        &self,
        scope: &Scope,
        sort: SortId,
        op: OpId,
        children: &[ClassId],
    ) -> impl Iterator<Item = (ClassId, SortId)> {
        let function = self.declared.function(scope, op);
        children.iter().enumerate().map(move |(place, &child)| match function {
            Some(function) => (child, function.inputs[place]),
            None => (child, scope.sorts.item(sort, op, place, scope.graph.operators())),
        })
    }

    fn literal(&mut self, sort: SortId, value: &Value) -> TermId {
        let start = self.heads.len();
        write!(self.heads, "{}", sort.show(value)).expect("a string takes any text");
        self.push(start, Some((sort, value.clone())), &[])
    }

    fn row(&mut self, scope: &Scope, sort: SortId, op: OpId, children: &mut [TermId]) -> TermId {
        match scope.sorts.kind(sort).normal_form() {
            None | Some(Container::Sequence) => {}
            Some(Container::Map) => {
                children.as_chunks_mut::<2>().0.sort_by(|a, b| self.compare(a[0], b[0]))
            }
            Some(_) => children.sort_by(|&a, &b| self.compare(a, b)),
        }
        let start = self.heads.len();
        match self.declared.function(scope, op) {
            Some(function) => self.heads.push_str(&function.name),
            None => {
                self.heads += &scope.sorts.head(sort, op, children.len(), scope.graph.operators())
            }
        }
        self.push(start, None, children)
    }

    fn push(&mut self, head: usize, value: Option<(SortId, Value)>, children: &[TermId]) -> TermId {
        let own = self.heads.len() - head + if value.is_some() { 0 } else { 2 + children.len() };
        let length =
            children.iter().fold(own, |sum, &child| sum.saturating_add(self.terms[child].length));
        let first = self.children.len();
        self.children.extend_from_slice(children);
        let (head, children) = (head..self.heads.len(), first..self.children.len());
        self.terms.push(Term { head, value, children, length, written: (0, 0) });
        self.terms.len() - 1
    }

    fn children_of(&self, term: &Term) -> &[TermId] {
        &self.children[term.children.clone()]
    }

    /// egglog's order of two terms of one sort: by value, or by head, arity and then children.
    fn compare(&self, mut a: TermId, mut b: TermId) -> Ordering {
        loop {
            let (left, right) = (&self.terms[a], &self.terms[b]);
            let order = match (&left.value, &right.value) {
                (Some((SortId::I64, Value::Int(a))), Some((_, Value::Int(b)))) => a.cmp(b),
                (Some((_, Value::Float(a))), Some((_, Value::Float(b)))) => a.total_cmp(b),
                (Some((_, Value::Text(a))), Some((_, Value::Text(b)))) => a.cmp(b),
                _ => self.heads[left.head.clone()].cmp(&self.heads[right.head.clone()]),
            };
            let order = order.then(left.children.len().cmp(&right.children.len()));
            // Different classes have different terms, so the first children that differ decide.
            let mut pairs = self.children_of(left).iter().zip(self.children_of(right));
            match pairs.find(|(a, b)| a != b) {
                Some(pair) if order.is_eq() => (a, b) = (*pair.0, *pair.1),
                _ => return order,
            }
        }
    }

    pub fn write(&mut self, text: &mut String, root: TermId) -> Result<()> {
        if text.len().saturating_add(self.terms[root].length) > MAX_PRINTED_BYTES {
            return Err(Error::run(format!("this would print over {MAX_PRINTED_BYTES} bytes")));
        }
        // With room for the line feed that follows.
        text.reserve(self.terms[root].length + 1);
        self.writes += 1;
        // The children that each open call has yet to write.
        let mut open: Vec<Range<usize>> = Vec::new();
        let mut next = Some(root);
        loop {
            match next.map(|term| &mut self.terms[term]) {
                Some(term) if term.written.0 == self.writes => {
                    text.extend_from_within(term.written.1..term.written.1 + term.length);
                }
                Some(term) => {
                    term.written = (self.writes, text.len());
                    if term.value.is_none() {
                        text.push('(');
                        open.push(term.children.clone());
                    }
                    text.push_str(&self.heads[term.head.clone()]);
                }
                None => drop(open.pop()),
            }
            let Some(children) = open.last_mut() else { return Ok(()) };
            next = children.next().map(|place| self.children[place]);
            text.push(if next.is_some() { ' ' } else { ')' });
        }
    }
}
