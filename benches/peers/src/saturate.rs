//! Runs a rules file through egg, from its terms to their smallest trees.
//!
//! A program has a line for each item, with tabs between the fields: `rule NAME LHS RHS`,
//! `term TERM` or `iterations N`.

use std::collections::HashSet;
use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use egg::{
    Analysis, AstSize, EGraph, Extractor, Id, Pattern, RecExpr, Rewrite, Runner, SimpleScheduler,
    StopReason,
};

use crate::folding::Folding;
use crate::language::Node;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Program<'a, A: Analysis<Node>> {
    rules: Vec<Rewrite<Node, A>>,
    terms: Vec<&'a str>,
    iterations: usize,
}

impl<'a, A: Analysis<Node> + Default> Program<'a, A> {
    fn read(text: &'a str) -> Result<Self> {
        let mut program = Self { rules: Vec::new(), terms: Vec::new(), iterations: 0 };
        for line in text.lines() {
            match line.split('\t').collect::<Vec<_>>()[..] {
                ["rule", name, lhs, rhs] => {
                    let (lhs, rhs): (Pattern<Node>, Pattern<Node>) = (lhs.parse()?, rhs.parse()?);
                    program.rules.push(Rewrite::new(name, lhs, rhs)?);
                }
                ["term", term] => program.terms.push(term),
                ["iterations", count] => program.iterations = count.parse()?,
                _ => return Err(format!("not an item: {line}").into()),
            }
        }
        Ok(program)
    }

    /// A runner whose roots are `terms`.
    fn runner(&self, mut graph: EGraph<Node, A>, terms: &[&str]) -> Result<Runner<Node, A>> {
        let mut runner = Runner::default().with_iter_limit(self.iterations);
        for term in terms {
            runner.roots.push(graph.add_expr(&term.parse::<RecExpr<Node>>()?));
        }
        graph.rebuild();
        Ok(runner.with_time_limit(Duration::MAX).with_egraph(graph))
    }
}

/// Extracts the smallest tree of each distinct root, and adds up their sizes.
fn extract<A: Analysis<Node>>(graph: &EGraph<Node, A>, roots: &[Id]) -> usize {
    let extractor = Extractor::new(graph, AstSize);
    let roots: HashSet<Id> = roots.iter().map(|&root| graph.find(root)).collect();
    roots.into_iter().map(|root| black_box(extractor.find_best(root)).0).sum()
}

/// Applies every match to all the terms in one graph. With `explain`, nothing is extracted.
///
/// Prints a line for each run: the seconds to make the rules, to add the terms, to saturate and to
/// extract, and then iterations, rows, classes and the trees' total size. A last line has the
/// process's peak resident bytes.
pub fn measure(text: &str, explain: bool, runs: usize) -> Result<()> {
    for _ in 0..runs {
        let start = Instant::now();
        let program = Program::<()>::read(text)?;
        let has_rules = Instant::now();
        let mut graph = EGraph::default();
        if explain {
            graph = graph.with_explanations_enabled().without_explanation_length_optimization();
        }
        let runner = program.runner(graph, &program.terms)?;
        let runner = runner.with_scheduler(SimpleScheduler).with_node_limit(usize::MAX);
        let has_terms = Instant::now();
        let Runner { egraph, iterations, roots, .. } = &runner.run(&program.rules);
        let has_run = Instant::now();
        let size = if explain { 0 } else { extract(egraph, roots) };
        let times =
            [has_rules - start, has_terms - has_rules, has_run - has_terms, has_run.elapsed()];
        times.iter().for_each(|time| print!("{} ", time.as_secs_f64()));
        // At its limit, egg records one more iteration, in which it does nothing.
        let limited = |it: &&egg::Iteration<()>| {
            matches!(it.stop_reason, Some(StopReason::IterationLimit(_)))
        };
        let done = iterations.len() - iterations.iter().filter(limited).count();
        println!("{done} {} {} {size}", egraph.total_number_of_nodes(), egraph.number_of_classes());
    }
    println!("{}", peak_bytes().unwrap_or(0));
    Ok(())
}

/// Simplifies each term in a graph of its own, with backoff and constant folding, as Herbie does.
///
/// Prints a line for each run: the seconds for all the terms, and the trees' total size.
pub fn simplify_each(text: &str, max_rows: usize, runs: usize) -> Result<()> {
    let program = Program::<Folding>::read(text)?;
    for _ in 0..runs {
        let (start, mut size) = (Instant::now(), 0);
        for term in &program.terms {
            let runner = program.runner(EGraph::default(), &[term])?.with_node_limit(max_rows);
            let runner = runner.with_hook(|runner| runner.egraph.analysis.check());
            let Runner { egraph, roots, .. } = &runner.run(&program.rules);
            size += extract(egraph, roots);
        }
        println!("{} {size}", start.elapsed().as_secs_f64());
    }
    Ok(())
}

fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.split("VmHWM:").nth(1)?.split_whitespace().next()?;
    Some(1024 * kilobytes.parse::<u64>().ok()?)
}
