//! Exports an egg e-graph so that unequal operators stay unequal. Copy `export` into your program.

use std::collections::HashMap;
use std::fmt::Display;

use egg::{Analysis, EGraph, Id, Language, Runner, SymbolLang, rewrite};
use serde_json::{Map, Value, json};

/// The e-graph as egraph-serialize JSON. Call `rebuild` first.
pub fn export<L: Language + Display, N: Analysis<L>>(egraph: &EGraph<L, N>, roots: &[Id]) -> Value {
    let mut operators = HashMap::new();
    let mut nodes = Map::new();
    for class in egraph.classes() {
        for (rank, node) in class.nodes.iter().enumerate() {
            // `Display` may print two operators alike, such as the number 1 and the symbol 1.
            let next = operators.len();
            let shape = node.clone().map_children(|_| Id::from(0));
            let children = node.children().iter().map(|&id| format!("{}.0", egraph.find(id)));
            let entry = json!({
                "op": node.to_string(),
                "children": children.collect::<Vec<_>>(),
                "eclass": class.id.to_string(),
                "egcanon_operator": *operators.entry(shape).or_insert(next),
            });
            nodes.insert(format!("{}.{rank}", class.id), entry);
        }
    }
    let roots: Vec<_> = roots.iter().map(|&root| egraph.find(root).to_string()).collect();
    json!({"nodes": nodes, "root_eclasses": roots})
}

fn main() {
    let rules = [rewrite!("commute"; "(+ ?a ?b)" => "(+ ?b ?a)")];
    let term = "(* (+ x y) (+ y x))".parse().expect("a valid term");
    let runner = Runner::<SymbolLang, ()>::default().with_expr(&term).run(&rules);
    println!("{}", export(&runner.egraph, &runner.roots));
}
