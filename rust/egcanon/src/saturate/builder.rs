//! Makes a rule from atoms, conditions and actions.

use std::sync::Arc;

use hashbrown::HashMap;

use super::actions::{Actions, Operand, Target};
use super::rule::{Parts, Rule};
use crate::egraph::Write;
use crate::error::refuse;
use crate::matching::{Atom, Condition, Head, Query};
use crate::{ClassId, Expression, OpId, Result, TableId, Value};

/// The most atoms in a rule's left side and premises together.
pub const MAX_PATTERN_ROWS: usize = 1000;

/// So many of a rule's operators are looked through, and the rest are hashed.
const FEW_OPERATORS: usize = 16;

/// Stands for a class in a [`RuleBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(u32);

enum Action {
    Add { op: u32, children: Vec<Variable>, result: Variable },
    Evaluate { expression: Arc<Expression>, arguments: Vec<Variable>, result: Variable },
    Union([Variable; 2]),
    Effect(Target, Vec<Variable>),
}

/// Builds the general form of a rule: a conjunction of atoms and filters, and then some actions.
///
/// ```
/// use egcanon::saturate::{RuleBuilder, RuleSet};
/// use egcanon::{EGraph, Merge, Workers};
///
/// let mut graph = EGraph::new(&[], Workers::default())?;
/// let path = graph.add_table(2, Merge { is_idempotent: true, ..Merge::default() })?;
/// let [yes, a, b, c] = [true.into(), 1.into(), 2.into(), 3.into()].map(|v| graph.add_leaf(&v).unwrap());
/// graph.set_many(path, &[yes, a, b, yes, b, c])?;
///
/// // path(x, y) and path(y, z) give path(x, z).
/// let mut rule = RuleBuilder::default();
/// let (holds, x, y, z) = (rule.fixed(yes), rule.variable(), rule.variable(), rule.variable());
/// rule.entry(path, holds, &[x, y]);
/// rule.entry(path, holds, &[y, z]);
/// rule.set(path, &[x, z], holds);
/// graph.step(&RuleSet::new(vec![rule.build("transitive")?]), None, &mut || false)?;
/// assert_eq!(graph.get(path, &[a, c]), Some(yes));
/// # Ok::<(), egcanon::Error>(())
/// ```
#[derive(Default)]
pub struct RuleBuilder {
    parts: Parts,
    /// A union-find over the variables.
    parents: Vec<usize>,
    actions: Vec<Action>,
    /// Each operator's number, once there are too many to look through.
    numbers: HashMap<Value, u32>,
}

impl RuleBuilder {
    /// Has room for about this many terms in the query and in the actions.
    pub fn with_capacity(query: usize, actions: usize) -> Self {
        let mut builder = Self::default();
        builder.parents.reserve(query + actions);
        builder.actions.reserve(actions);
        builder.parts.operators.reserve(FEW_OPERATORS.min(query + actions));
        builder.parts.query.atoms.reserve(query);
        builder.parts.query.variables.reserve(2 * query);
        builder
    }

    /// A new variable, which an atom or a computation must bind.
    pub fn variable(&mut self) -> Variable {
        self.parents.push(self.parents.len());
        Variable(self.parents.len() as u32 - 1)
    }

    /// A variable that stands for this class, whatever it merges with.
    pub fn fixed(&mut self, class: ClassId) -> Variable {
        let variable = self.variable();
        self.parts.query.fixed.push((variable.0 as usize, class));
        variable
    }

    /// Requires two variables to be one class.
    pub fn equate(&mut self, a: Variable, b: Variable) {
        let [a, b] = [a, b].map(|variable| self.root(variable.0 as usize));
        self.parents[a.max(b)] = a.min(b);
    }

    fn root(&mut self, mut variable: usize) -> usize {
        while self.parents[variable] != variable {
            self.parents[variable] = self.parents[self.parents[variable]];
            variable = self.parents[variable];
        }
        variable
    }

    /// Requires a row in `class`.
    pub fn row(&mut self, op: OpId, class: Variable, children: &[Variable]) {
        let op = self.operator(&Value::Operator(op));
        self.atom(Head::Operator(op), class, children);
    }

    /// Requires an entry of a table.
    pub fn entry(&mut self, table: TableId, output: Variable, keys: &[Variable]) {
        self.atom(Head::Table(table), output, keys);
    }

    pub(super) fn atom(&mut self, head: Head, class: Variable, children: &[Variable]) {
        let query = &mut self.parts.query;
        let start = query.variables.len();
        query.variables.extend([class].iter().chain(children).map(|variable| variable.0 as usize));
        query.atoms.push(Atom { head, variables: start..query.variables.len() });
    }

    pub(super) fn operator(&mut self, value: &Value) -> u32 {
        let operators = &mut self.parts.operators;

        if let Some(place) = operators.iter().take(FEW_OPERATORS).position(|known| known == value) {
            return place as u32;
        }
        let next = operators.len() as u32;
        let number = if operators.len() < FEW_OPERATORS {
            next
        } else {
            *self.numbers.entry(value.clone()).or_insert(next)
        };
        operators.extend((number == next).then(|| value.clone()));
        number
    }

    /// Requires an expression to have a value that is true.
    pub fn filter(&mut self, expression: Expression, arguments: &[Variable]) {
        self.condition(expression, arguments, None);
    }

    /// Requires `result` to be the class of an expression's value, which the graph must have.
    pub fn compute(&mut self, expression: Expression, arguments: &[Variable], result: Variable) {
        self.condition(expression, arguments, Some(result.0 as usize));
    }

    fn condition(&mut self, expression: Expression, arguments: &[Variable], result: Option<usize>) {
        let arguments = arguments.iter().map(|variable| variable.0 as usize).collect();
        self.parts.query.conditions.push(Condition {
            expression: Arc::new(expression),
            arguments,
            result,
        });
    }

    /// Adds a row, and gives its class.
    pub fn add(&mut self, op: OpId, children: &[Variable]) -> Variable {
        let (op, result) = (self.operator(&Value::Operator(op)), self.variable());
        self.actions.push(Action::Add { op, children: children.to_vec(), result });
        result
    }

    /// The class of an expression's value, which is added if it is new. It is an error if there is
    /// none. The expression may first be tried with [`Access::Read`](crate::Access), on any thread.
    pub fn evaluate(&mut self, expression: Expression, arguments: &[Variable]) -> Variable {
        let (expression, result) = (Arc::new(expression), self.variable());
        self.actions.push(Action::Evaluate { expression, arguments: arguments.to_vec(), result });
        result
    }

    /// Joins two classes.
    pub fn union(&mut self, a: Variable, b: Variable) {
        self.actions.push(Action::Union([a, b]));
    }

    /// Gives some keys an output, which is merged with any that they have.
    pub fn set(&mut self, table: TableId, keys: &[Variable], output: Variable) {
        self.actions
            .push(Action::Effect(Target::Table(table, Write::Set), [&[output], keys].concat()));
    }

    /// As [`set`](Self::set), but an entry that the same iteration removes stays removed.
    pub fn insert(&mut self, table: TableId, keys: &[Variable], output: Variable) {
        self.actions
            .push(Action::Effect(Target::Table(table, Write::Insert), [&[output], keys].concat()));
    }

    /// Removes a table's entry, before the iteration sets any.
    pub fn remove(&mut self, table: TableId, keys: &[Variable]) {
        self.actions.push(Action::Effect(Target::Table(table, Write::Remove), keys.to_vec()));
    }

    /// Subsumes a row, if there is one.
    pub fn subsume(&mut self, op: OpId, children: &[Variable]) {
        let target = Target::Subsume(self.operator(&Value::Operator(op)));
        self.actions.push(Action::Effect(target, children.to_vec()));
    }

    /// Deletes a row that was there at the start of the iteration, before the iteration's unions.
    pub fn delete(&mut self, op: OpId, children: &[Variable]) {
        let target = Target::Delete(self.operator(&Value::Operator(op)));
        self.actions.push(Action::Effect(target, children.to_vec()));
    }

    /// Has each iteration apply every match, for a rule whose expressions read the graph.
    pub fn naive(&mut self) {
        self.parts.is_naive = true;
    }

    /// Has subsumed rows match too.
    pub fn include_subsumed(&mut self) {
        self.parts.has_subsumed = true;
    }

    /// The rule, unless it uses a variable that nothing binds.
    pub fn build(mut self, name: &str) -> Result<Rule> {
        let is_bound = self.finish_query()?;
        let (mut actions, mut nodes) = (Actions::default(), vec![None; self.parents.len()]);
        let given = std::mem::take(&mut self.actions);
        // The match's classes come first, so that a new row can go straight into any of them.
        for action in &given {
            let used: &[Variable] = match action {
                Action::Add { children: used, .. }
                | Action::Evaluate { arguments: used, .. }
                | Action::Effect(_, used) => used,
                Action::Union(pair) => pair,
            };
            for variable in used {
                let (variable, query) = (self.root(variable.0 as usize), &mut self.parts.query);
                if is_bound[variable] && nodes[variable].is_none() {
                    let place = query.fixed.partition_point(|fixed| fixed.0 < variable);
                    let fixed = query.fixed.get(place).filter(|fixed| fixed.0 == variable);
                    let operand =
                        fixed.map_or(Operand::Column(query.outputs.len()), |f| Operand::Class(f.1));
                    query.outputs.extend(fixed.is_none().then_some(variable));
                    nodes[variable] = Some(actions.push_operand(operand)?);
                }
            }
        }
        for action in given {
            let mut nodes_of = |variables: &[Variable]| {
                let nodes: Option<Vec<u32>> =
                    variables.iter().map(|v| nodes[self.root(v.0 as usize)]).collect();
                nodes.map_or_else(|| refuse!("an action has a variable that nothing binds"), Ok)
            };
            let (result, node) = match action {
                Action::Add { op, children, result } => {
                    (result, actions.push_row(op, &nodes_of(&children)?)?)
                }
                Action::Evaluate { expression, arguments, result } => {
                    if arguments.len() < expression.arity() {
                        refuse!("an action's expression has too few arguments");
                    }
                    (
                        result,
                        actions.push_operand(Operand::Computed {
                            expression,
                            arguments: nodes_of(&arguments)?,
                        })?,
                    )
                }
                Action::Union(pair) => {
                    let pair = nodes_of(&pair)?;
                    actions.push_union([pair[0], pair[1]]);
                    continue;
                }
                Action::Effect(target, variables) => {
                    actions.effects.push((target, nodes_of(&variables)?));
                    continue;
                }
            };
            nodes[result.0 as usize] = Some(node);
        }
        if self.parts.query.outputs.is_empty() {
            // A match needs a word, to be counted by. This variable's is arbitrary.
            self.parts.query.outputs.push(self.parts.query.num_variables - 1);
        }
        Ok(Rule(Arc::new(Parts { name: name.into(), actions, ..self.parts })))
    }

    /// The query alone, with these outputs. Any that nothing binds ranges over every class.
    pub(super) fn into_parts(mut self, outputs: &[Variable], top: usize) -> Result<Parts> {
        let mut is_used = vec![false; self.parents.len()];
        let query = &self.parts.query;
        let used = query.variables.iter().copied().chain(query.fixed.iter().map(|fixed| fixed.0));
        used.collect::<Vec<_>>()
            .into_iter()
            .for_each(|variable| is_used[self.root(variable)] = true);
        for &output in outputs {
            if !std::mem::replace(&mut is_used[self.root(output.0 as usize)], true) {
                self.atom(Head::Classes, output, &[]);
            }
        }
        self.parts.query.top = top;
        self.finish_query()?;
        self.parts.query.outputs =
            outputs.iter().map(|output| self.root(output.0 as usize)).collect();
        Ok(self.parts)
    }

    /// Gives equal variables one number, and returns whether the query binds each.
    fn finish_query(&mut self) -> Result<Vec<bool>> {
        let mut query = std::mem::take(&mut self.parts.query);
        if query.atoms.len() > MAX_PATTERN_ROWS {
            refuse!(
                "the left side has {} operators, but the limit is {MAX_PATTERN_ROWS}",
                query.atoms.len()
            );
        }
        self.drop_repeated_atoms(&mut query);
        query.num_variables = self.parents.len() + 1;
        let Query { variables, conditions, fixed, .. } = &mut query;
        let mut is_bound = vec![false; self.parents.len()];
        for variable in variables.iter_mut().chain(fixed.iter_mut().map(|fixed| &mut fixed.0)) {
            *variable = self.root(*variable);
            is_bound[*variable] = true;
        }
        fixed.sort_unstable();
        fixed.dedup();
        for condition in conditions.iter_mut() {
            let used = condition.arguments.iter_mut().chain(&mut condition.result);
            used.for_each(|variable| *variable = self.root(*variable));
        }
        let mut waiting: Vec<&Condition> = conditions.iter().collect();
        while let Some(place) = waiting.iter().position(|condition| {
            condition.arguments.len() >= condition.expression.arity()
                && condition.arguments.iter().all(|&v| is_bound[v])
        }) {
            waiting
                .swap_remove(place)
                .result
                .into_iter()
                .for_each(|result| is_bound[result] = true);
        }
        if !waiting.is_empty() {
            refuse!("a condition has an argument that nothing binds");
        }
        self.parts.query = query;
        Ok(is_bound)
    }

    /// Atoms with one head and the same children have the same class, so one of them is enough.
    fn drop_repeated_atoms(&mut self, query: &mut Query) {
        let (atoms, mut variables, top) =
            (std::mem::take(&mut query.atoms), std::mem::take(&mut query.variables), query.top);
        query.atoms.reserve_exact(atoms.len());
        query.variables.reserve_exact(variables.len());
        for (number, atom) in atoms.into_iter().enumerate() {
            let own = &mut variables[atom.variables];
            own.iter_mut().for_each(|variable| *variable = self.root(*variable));
            let is_same = |&other: &usize| {
                query.atoms[other].head == atom.head
                    && atom.head != Head::Classes
                    && query.variables(other)[1..] == own[1..]
            };
            let place = (0..query.atoms.len()).find(is_same).unwrap_or_else(|| {
                let start = query.variables.len();
                query.variables.extend_from_slice(own);
                query.atoms.push(Atom { head: atom.head, variables: start..query.variables.len() });
                query.atoms.len() - 1
            });
            self.equate(Variable(own[0] as u32), Variable(query.variables(place)[0] as u32));
            query.top = if number == top { place } else { query.top };
        }
    }
}
