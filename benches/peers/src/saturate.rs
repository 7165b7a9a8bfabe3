//! Runs a rules file through egg, applying every match.

use std::cell::RefCell;
use std::collections::HashMap;
use std::error::Error;
use std::time::{Duration, Instant};

use egg::{
    EGraph, FromOp, FromOpError, Id, Language, Pattern, RecExpr, Rewrite, Runner, SimpleScheduler,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const MAX_ARITY: usize = 3;

/// Sixteen bytes and no allocation. The operator is the discriminant, so that a search visits only
/// the classes that hold it.
#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
struct Node {
    op_and_arity: u32,
    children: [Id; MAX_ARITY],
}

thread_local! {
    static OPERATORS: RefCell<HashMap<String, u32>> = RefCell::default();
}

impl Language for Node {
    type Discriminant = u32;

    fn discriminant(&self) -> u32 {
        self.op_and_arity
    }

    fn matches(&self, other: &Self) -> bool {
        self.op_and_arity == other.op_and_arity
    }

    fn children(&self) -> &[Id] {
        &self.children[..self.op_and_arity as usize & MAX_ARITY]
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.children[..self.op_and_arity as usize & MAX_ARITY]
    }
}

impl FromOp for Node {
    type Error = FromOpError;

    fn from_op(name: &str, ids: Vec<Id>) -> std::result::Result<Self, FromOpError> {
        let mut children = [Id::default(); MAX_ARITY];
        match children.get_mut(..ids.len()) {
            Some(slots) => slots.copy_from_slice(&ids),
            None => return Err(FromOpError::new(name, ids)),
        }
        let op = OPERATORS.with_borrow_mut(|known| {
            let next = known.len() as u32;
            known.get(name).copied().unwrap_or_else(|| *known.entry(name.into()).or_insert(next))
        });
        Ok(Self { op_and_arity: op << 2 | ids.len() as u32, children })
    }
}

/// Prints a line for each run: the seconds to make the rules and add the terms, the seconds to
/// saturate, iterations, rows and classes. A last line has the process's peak resident bytes.
///
/// `program` has a line for each item, with tabs between the fields: `rule NAME LHS RHS`,
/// `term TERM` or `iterations N`.
pub fn measure(program: &str, explain: bool, runs: usize) -> Result<()> {
    for _ in 0..runs {
        let start = Instant::now();
        let (runner, rules) = load(program, explain)?;
        let loaded = Instant::now();
        let Runner { egraph, iterations, .. } = &runner.run(&rules);
        let [input, run] = [loaded - start, loaded.elapsed()].map(|time| time.as_secs_f64());
        let (rows, classes) = (egraph.total_number_of_nodes(), egraph.number_of_classes());
        // At its limit, egg records one more iteration, in which it does nothing.
        let limited = |it: &&egg::Iteration<()>| {
            matches!(it.stop_reason, Some(egg::StopReason::IterationLimit(_)))
        };
        let done = iterations.len() - iterations.iter().filter(limited).count();
        println!("{input} {run} {done} {rows} {classes}");
    }
    println!("{}", peak_bytes().unwrap_or(0));
    Ok(())
}

type Rules = Vec<Rewrite<Node, ()>>;

fn load(program: &str, explain: bool) -> Result<(Runner<Node, ()>, Rules)> {
    let mut graph = EGraph::default();
    if explain {
        graph = graph.with_explanations_enabled().without_explanation_length_optimization();
    }
    let mut runner = Runner::default()
        .with_scheduler(SimpleScheduler)
        .with_node_limit(usize::MAX)
        .with_time_limit(Duration::MAX);
    let mut rules = Vec::new();
    for line in program.lines() {
        match line.split('\t').collect::<Vec<_>>()[..] {
            ["rule", name, lhs, rhs] => {
                let (lhs, rhs): (Pattern<Node>, Pattern<Node>) = (lhs.parse()?, rhs.parse()?);
                rules.push(Rewrite::new(name, lhs, rhs)?);
            }
            ["term", term] => _ = graph.add_expr(&term.parse::<RecExpr<Node>>()?),
            ["iterations", count] => runner = runner.with_iter_limit(count.parse()?),
            _ => return Err(format!("not an item: {line}").into()),
        }
    }
    graph.rebuild();
    Ok((runner.with_egraph(graph), rules))
}

fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.split("VmHWM:").nth(1)?.split_whitespace().next()?;
    Some(1024 * kilobytes.parse::<u64>().ok()?)
}
