//! Runs equality saturation in egg, and logs every add, union and rebuild that it makes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use egg::{
    Applier, ENodeOrVar, Id, Language, Pattern, PatternAst, Rewrite, Runner, Subst, Symbol,
    SymbolLang,
};

use crate::columns::Column;

type Graph = egg::EGraph<SymbolLang, ()>;

const START: &str =
    "(d x (* (+ (* a (* x x)) (+ (* b x) c)) (- (* (sin x) (+ x y)) (cos (* y x)))))";

const RULES: &[(&str, &str)] = &[
    ("(+ ?a ?b)", "(+ ?b ?a)"),
    ("(* ?a ?b)", "(* ?b ?a)"),
    ("(+ ?a (+ ?b ?c))", "(+ (+ ?a ?b) ?c)"),
    ("(* ?a (* ?b ?c))", "(* (* ?a ?b) ?c)"),
    ("(* ?a (+ ?b ?c))", "(+ (* ?a ?b) (* ?a ?c))"),
    ("(+ (* ?a ?b) (* ?a ?c))", "(* ?a (+ ?b ?c))"),
    ("(- ?a ?b)", "(+ ?a (* -1 ?b))"),
    ("(+ ?a 0)", "?a"),
    ("(* ?a 1)", "?a"),
    ("(d ?x ?x)", "1"),
    ("(d ?x (+ ?a ?b))", "(+ (d ?x ?a) (d ?x ?b))"),
    ("(d ?x (* ?a ?b))", "(+ (* ?a (d ?x ?b)) (* ?b (d ?x ?a)))"),
    ("(d ?x (sin ?a))", "(* (cos ?a) (d ?x ?a))"),
    ("(d ?x (cos ?a))", "(* -1 (* (sin ?a) (d ?x ?a)))"),
];

/// A stream. It names each class by the number of an add that returned it.
#[derive(Default)]
struct Log {
    ops: Column,
    offsets: Column,
    children: Column,
    /// For each union: its two classes, and how many adds came before it.
    unions: Column,
    /// For each rebuild: how many adds, and how many unions, came before it.
    rebuilds: Column,
    op_numbers: HashMap<Symbol, u32>,
    add_that_made: HashMap<Id, u32>,
}

impl Log {
    fn adds(&self) -> u32 {
        self.ops.len() as u32
    }

    fn add(&mut self, graph: &mut Graph, node: SymbolLang) -> Id {
        let (number, next_op) = (self.adds(), self.op_numbers.len() as u32);
        self.ops.push(*self.op_numbers.entry(node.op).or_insert(next_op));
        self.children.extend(node.children.iter().map(|child| self.add_that_made[child]));
        self.offsets.push(self.children.len() as u32);
        let id = graph.add(node);
        self.add_that_made.entry(id).or_insert(number);
        id
    }

    fn instantiate(
        &mut self,
        graph: &mut Graph,
        ast: &PatternAst<SymbolLang>,
        subst: &Subst,
    ) -> Id {
        let mut ids: Vec<Id> = Vec::new();
        for part in ast.iter() {
            ids.push(match part {
                ENodeOrVar::Var(var) => subst[*var],
                ENodeOrVar::ENode(node) => {
                    self.add(graph, node.clone().map_children(|child| ids[usize::from(child)]))
                }
            });
        }
        ids[ids.len() - 1]
    }

    fn union(&mut self, graph: &mut Graph, left: Id, right: Id) -> bool {
        self.unions.extend([self.add_that_made[&left], self.add_that_made[&right], self.adds()]);
        graph.union(left, right)
    }

    fn note_rebuild(&mut self) {
        self.rebuilds.extend([self.adds(), (self.unions.len() / 3) as u32]);
    }
}

/// Does what egg's own pattern applier does, through the log.
struct Logged {
    right_side: PatternAst<SymbolLang>,
    log: Arc<Mutex<Log>>,
}

impl Applier<SymbolLang, ()> for Logged {
    fn apply_one(
        &self,
        graph: &mut Graph,
        matched: Id,
        subst: &Subst,
        _: Option<&PatternAst<SymbolLang>>,
        _: Symbol,
    ) -> Vec<Id> {
        let mut log = self.log.lock().unwrap();
        let made = log.instantiate(graph, &self.right_side, subst);
        if log.union(graph, matched, made) { vec![matched] } else { vec![] }
    }
}

/// Rewrites a derivative until the e-graph passes `node_limit`, and returns the log's columns.
pub fn saturate(node_limit: usize) -> [Column; 5] {
    let log = Arc::new(Mutex::new(Log { offsets: vec![0], ..Log::default() }));
    let rule = |&(left, right): &(&str, &str)| {
        let applier = Logged { right_side: right.parse().unwrap(), log: log.clone() };
        Rewrite::new(left, left.parse::<Pattern<SymbolLang>>().unwrap(), applier).unwrap()
    };
    let rules: Vec<_> = RULES.iter().map(rule).collect();

    let mut graph = Graph::default();
    log.lock().unwrap().instantiate(&mut graph, &START.parse().unwrap(), &Subst::default());
    let hook_log = log.clone();
    Runner::default()
        .with_egraph(graph)
        .with_node_limit(node_limit)
        .with_iter_limit(usize::MAX)
        .with_time_limit(Duration::MAX)
        // The runner has always just rebuilt when it calls a hook, and rebuilds before it stops.
        .with_hook(move |_| {
            hook_log.lock().unwrap().note_rebuild();
            Ok(())
        })
        .run(&rules);

    let mut log = std::mem::take(&mut *log.lock().unwrap());
    log.note_rebuild();
    [log.ops, log.offsets, log.children, log.unions, log.rebuilds]
}
