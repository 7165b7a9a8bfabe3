//! The commands that declare sorts, tables and rulesets.

use std::sync::Arc;

use egcanon::Merge;

use super::usage;
use crate::advice;
use crate::check::{Checker, Position, Terms};
use crate::error::Result;
use crate::limits::MAX_QUERY_TERMS;
use crate::lower;
use crate::scope::{Function, FunctionId, Meaning, Scope, Storage};
use crate::sorts::{Kind, SortId};
use crate::syntax::{Form, Keyed, Name, Symbols, options, split_options};

/// The primitives that give `x` for `x` and `x`, so that a merge of equal values can be skipped.
const KEEP_EQUALS: &[&str] = &[
    "min",
    "max",
    "and",
    "or",
    "&",
    "|",
    "set-union",
    "set-intersect",
    "ordering-min",
    "ordering-max",
];

const MISSING_MERGE: &str = "a function needs `:merge EXPR` or `:no-merge`. In a file for an older \
    egglog, a function that has neither and whose output is a `datatype` or a plain `sort` becomes \
    a `constructor`, and any other gets `:no-merge`";

pub(super) fn sort(scope: &mut Scope, command: Form, rest: &[Form]) -> Result<()> {
    let (name, kind, options) = match split_options(rest) {
        (&[name], options) => (name, Kind::Eq, options),
        (&[name, container], options) => (name, container_kind(scope, container)?, options),
        _ => return Err(usage(command, "(sort NAME)` or `(sort NAME (CONTAINER SORT...))")),
    };
    let mut leaders = None;
    for (key, values) in options {
        match (key.text, values) {
            (":internal-uf", [table] | [table, _]) => leaders = Some(table.name("a constructor")?),
            _ => return Err(key.bad_option(&[":internal-uf CONSTRUCTOR"])),
        }
    }
    let sort = add_sort(scope, name.name("the sort's name")?, kind)?;
    scope.leader_tables.extend(leaders.map(|table| (sort, table.symbol)));
    Ok(())
}

fn container_kind(scope: &Scope, form: Form) -> Result<Kind> {
    let (head, mut parts) = form.call("a container")?;
    let Some((_, written)) = Kind::CONTAINERS.iter().find(|(name, _)| *name == head.text) else {
        let known = Kind::CONTAINERS.iter().map(|(name, _)| *name);
        return Err(head.form.error(advice::unknown("container", head.text, known)));
    };
    if head.text == "UnstableFn" {
        let [inputs, output] = parts[..] else { return Err(usage(form, written)) };
        parts = inputs.list("the input sorts, in parentheses")?;
        parts.push(output);
    }
    Kind::container(head.text, &find_sorts(scope, &parts)?).ok_or_else(|| usage(form, written))
}

fn find_sort(scope: &Scope, form: Form) -> Result<SortId> {
    scope.find_sort(form.name("a sort's name")?)
}

fn find_sorts(scope: &Scope, forms: &[Form]) -> Result<Vec<SortId>> {
    forms.iter().map(|&form| find_sort(scope, form)).collect()
}

fn find_inputs(scope: &Scope, list: Form) -> Result<Vec<SortId>> {
    find_sorts(scope, &list.list("the input sorts, in parentheses")?)
}

/// A variable, a global or a ruleset may have the name of a base sort, but a sort or a table not.
fn require_new(scope: &Scope, name: Name) -> Result<()> {
    scope.require_free(name)?;
    match scope.sorts.find(name.text) {
        Some(_) => Err(name.form.error(format!("`{}` is already a sort", name.text))),
        None => Ok(()),
    }
}

fn add_sort(scope: &mut Scope, name: Name, kind: Kind) -> Result<SortId> {
    require_new(scope, name)?;
    let sort = scope.sorts.declare(name.text, kind, &mut scope.graph)?;
    scope.meanings.set(name.symbol, Meaning::Sort);
    Ok(sort)
}

/// Adds a constructor, or with a `merge` a function or a relation.
fn add_function(
    scope: &mut Scope,
    name: Name,
    (inputs, output): (Vec<SortId>, SortId),
    merge: Option<Merge>,
    marks: &Marks,
) -> Result<()> {
    require_new(scope, name)?;
    if scope.primitives.contains(name.text) {
        return Err(name.form.error(format!("`{}` is already a primitive", name.text)));
    }
    let (text, graph) = (Arc::<str>::from(name.text), &mut scope.graph);
    let op = graph.operators_mut().fresh(egcanon::Value::Text(text.clone()))?;
    let storage = match merge.map(|merge| graph.add_table(inputs.len(), merge)).transpose()? {
        None => Storage::Constructor(op),
        Some(table) if output == scope.relation_sort => Storage::Relation(table, op),
        Some(table) => Storage::Function(table),
    };
    let Marks { cost, is_unextractable, is_hidden, is_let } = *marks;
    let is_extractable =
        !is_unextractable && !is_hidden && !matches!(storage, Storage::Function(_));
    let (inputs, cost) = (inputs.into(), cost.unwrap_or(1));
    scope.meanings.set(name.symbol, Meaning::Function(FunctionId(scope.functions.len() as u32)));
    let function =
        Function { name: text, inputs, output, storage, cost, is_extractable, is_hidden, is_let };
    scope.functions.push(function);
    Ok(())
}

/// The options that constructors and functions share.
#[derive(Default)]
struct Marks {
    cost: Option<u64>,
    is_unextractable: bool,
    is_hidden: bool,
    is_let: bool,
}

impl Marks {
    /// Takes an option, if it is one of these.
    fn take(&mut self, (key, values): Keyed) -> bool {
        match (key.text, values) {
            (":unextractable", []) => self.is_unextractable = true,
            (":internal-hidden", []) => self.is_hidden = true,
            (":internal-let", []) => self.is_let = true,
            _ => return false,
        }
        true
    }

    fn of_constructor(options: Vec<Keyed>) -> Result<Self> {
        let mut marks = Self::default();
        for option @ (key, values) in options {
            match (key.text, values) {
                (":cost", [cost]) => marks.cost = Some(cost.count("a cost")?),
                _ if marks.take(option) => {}
                _ => return Err(key.bad_option(&[":cost INTEGER", ":unextractable"])),
            }
        }
        Ok(marks)
    }
}

pub(super) fn constructor(scope: &mut Scope, command: Form, rest: &[Form]) -> Result<()> {
    let &[name, inputs, output, ref rest @ ..] = rest else {
        return Err(usage(command, "(constructor NAME (SORT...) SORT OPTION...)"));
    };
    let (name, marks) =
        (name.name("the constructor's name")?, Marks::of_constructor(options(rest)?)?);
    let signature = (find_inputs(scope, inputs)?, find_sort(scope, output)?);
    if *scope.sorts.kind(signature.1) != Kind::Eq {
        return Err(output.error(format!(
            "a constructor's output must be a `datatype` or a plain `sort`, which {} is not: \
             declare a `function` instead",
            output.quoted()
        )));
    }
    add_function(scope, name, signature, None, &marks)
}

pub(super) fn relation(scope: &mut Scope, command: Form, rest: &[Form]) -> Result<()> {
    let &[name, inputs] = rest else { return Err(usage(command, "(relation NAME (SORT...))")) };
    let signature = (find_inputs(scope, inputs)?, scope.relation_sort);
    let merge = Some(lower::relation_merge(scope));
    add_function(scope, name.name("the relation's name")?, signature, merge, &Marks::default())
}

pub(super) fn function(
    scope: &mut Scope,
    symbols: &mut Symbols,
    terms: &mut Terms,
    command: Form,
    rest: &[Form],
) -> Result<()> {
    let &[name, inputs, output, ref rest @ ..] = rest else {
        return Err(usage(command, "(function NAME (SORT...) SORT :merge EXPR)"));
    };
    let name = name.name("the function's name")?;
    let signature @ (_, output) = (find_inputs(scope, inputs)?, find_sort(scope, output)?);
    let (mut merge, mut marks) = (None, Marks::default());
    for option @ (key, values) in options(rest)? {
        match (key.text, values) {
            (":merge" | ":no-merge", _) if merge.is_some() => {
                return Err(key.form.error("a function has one `:merge` or `:no-merge`, not two"));
            }
            (":no-merge", []) => merge = Some(lower::no_merge(name.text)),
            (":merge", &[expression]) if expression.nodes().count() > MAX_QUERY_TERMS => {
                return Err(expression.error(format!("this has over {MAX_QUERY_TERMS} terms")));
            }
            (":merge", &[expression]) => {
                let mut checker = Checker::new(scope, terms, command, Position::Merge);
                checker.parameter(symbols.intern("old"), output);
                checker.parameter(symbols.intern("new"), output);
                let root = checker.expression_of(expression, output, "the merge's result")?;
                checker.finish()?;
                let head = expression.as_head().map(|head| head.text);
                let keeps_equals = head.is_some_and(|head| KEEP_EQUALS.contains(&head));
                merge = Some(lower::merge(scope, terms, root, keeps_equals)?);
            }
            (":cost", _) if merge.is_none() => return Err(key.form.error(MISSING_MERGE)),
            _ if marks.take(option) => {}
            _ => return Err(key.bad_option(&[":merge EXPR", ":no-merge"])),
        }
    }
    let merge = merge.ok_or_else(|| command.error(MISSING_MERGE))?;
    add_function(scope, name, signature, Some(merge), &marks)
}

pub(super) fn datatype(scope: &mut Scope, command: Form, rest: &[Form]) -> Result<()> {
    let [name, variants @ ..] = rest else {
        return Err(usage(command, "(datatype NAME (CONSTRUCTOR SORT...)...)"));
    };
    all_or_nothing(scope, command, |scope| {
        let sort = add_sort(scope, name.name("the sort's name")?, Kind::Eq)?;
        variants.iter().try_for_each(|&variant| add_variant(scope, variant, sort, true))
    })
}

/// `datatype*`. Its datatypes come first, then its containers, and then all the constructors.
pub(super) fn datatypes(scope: &mut Scope, command: Form, rest: &[Form]) -> Result<()> {
    let parts = rest.iter().map(|part| Ok((*part, part.call("a datatype")?)));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let (containers, plain): (Vec<_>, Vec<_>) =
        parts.iter().partition(|(_, (head, _))| head.text == "sort");
    all_or_nothing(scope, command, |scope| {
        let sorts = plain.iter().map(|(_, (name, _))| add_sort(scope, *name, Kind::Eq));
        let sorts = sorts.collect::<Result<Vec<_>>>()?;
        containers.iter().try_for_each(|(form, (_, rest))| sort(scope, *form, rest))?;
        for ((_, (_, variants)), sort) in plain.iter().zip(sorts) {
            // egglog reads `:unextractable` here, and extracts the constructor all the same.
            variants.iter().try_for_each(|&variant| add_variant(scope, variant, sort, false))?;
        }
        Ok(())
    })
}

fn add_variant(
    scope: &mut Scope,
    variant: Form,
    sort: SortId,
    may_be_unextractable: bool,
) -> Result<()> {
    let (name, rest) = variant.call("a constructor")?;
    let (inputs, options) = split_options(&rest);
    let mut marks = Marks::of_constructor(options)?;
    marks.is_unextractable &= may_be_unextractable;
    add_function(scope, name, (find_sorts(scope, inputs)?, sort), None, &marks)
}

/// Takes back what a failed command had declared so far, so that it can be corrected and run again.
fn all_or_nothing(
    scope: &mut Scope,
    command: Form,
    declare: impl FnOnce(&mut Scope) -> Result<()>,
) -> Result<()> {
    let free: Vec<_> =
        command.names().filter(|name| scope.describe(name.symbol).is_none()).collect();
    let (sorts, functions) = (scope.sorts.ids().len(), scope.functions.len());
    declare(scope).inspect_err(|_| {
        scope.sorts.truncate(sorts);
        scope.functions.truncate(functions);
        scope.leader_tables.retain(|(sort, _)| (sort.0 as usize) < sorts);
        free.iter().for_each(|name| scope.meanings.set(name.symbol, Meaning::Free));
    })
}

/// `ruleset`, or `unstable-combined-ruleset` with its `parts`.
pub(super) fn ruleset(scope: &mut Scope, name: Form, parts: Option<&[Form]>) -> Result<()> {
    let name = name.name("the ruleset's name")?;
    scope.require_free(name)?;
    let part = |form: &Form| Ok((form.name("a ruleset's name")?.symbol, form.place()));
    let parts = parts.map(|parts| parts.iter().map(part).collect::<Result<_>>()).transpose()?;
    let id = scope.rulesets.declare(name.text, parts);
    scope.meanings.set(name.symbol, Meaning::Ruleset(id));
    Ok(())
}
