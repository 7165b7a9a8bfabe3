//! Random conjunctive queries over tables, against nested loops.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;

use crate::saturate::{RuleBuilder, RuleSet};
use crate::{
    Access, ClassId, EGraph, Expression, Instruction, Merge, Operation, Primitive, Result, TableId,
    Value, Workers,
};

const ARITIES: [usize; 4] = [1, 2, 2, 3];
const VARIABLES: usize = 4;

/// A table's output is the greatest that its keys were given.
type Tables = [BTreeMap<Vec<i64>, i64>; 4];

/// A variable, by a number below `VARIABLES`, or from there on a literal.
type Slot = usize;

struct Clause {
    /// A table, with its output and then its keys.
    body: Vec<(usize, Vec<Slot>)>,
    head: (usize, Vec<Slot>),
    less: Option<[Slot; 2]>,
    /// The first is one more than the second.
    successor: Option<[Slot; 2]>,
    removes: bool,
}

fn random_clause(rng: &mut Rng) -> Clause {
    let atom = |rng: &mut Rng, slots: &[Slot]| {
        let table = rng.usize(..ARITIES.len());
        (table, Vec::from_iter((0..=ARITIES[table]).map(|_| slots[rng.usize(..slots.len())])))
    };
    let slots = [0, 0, 1, 1, 2, 2, 3, VARIABLES, VARIABLES + 1];
    let mut body = Vec::from_iter((0..rng.usize(1..5)).map(|_| atom(rng, &slots)));
    body.iter_mut().filter(|_| rng.u8(..4) > 0).for_each(|atom| atom.1[0] = VARIABLES);
    let bound: Vec<Slot> = body.iter().flat_map(|atom| atom.1.clone()).collect();
    let mut pair =
        |odds| (rng.u8(..odds) == 0).then(|| [0; 2].map(|_| bound[rng.usize(..bound.len())]));
    let (less, successor) = (pair(4), pair(6));
    let mut head = atom(rng, &bound);
    head.1[0] = if rng.u8(..4) > 0 { VARIABLES } else { head.1[0] };
    Clause { body, head, less, successor, removes: rng.u8(..10) == 0 }
}

fn heads(clause: &Clause, tables: &Tables) -> BTreeSet<Vec<i64>> {
    let mut rows = vec![[None, None, None, None, Some(0), Some(1)]];
    for (table, slots) in &clause.body {
        let extend = |row: &[Option<i64>; 6], (keys, output): (&Vec<i64>, &i64)| {
            let (mut row, mut pairs) = (*row, slots.iter().zip([output].into_iter().chain(keys)));
            pairs.all(|(&slot, &value)| *row[slot].get_or_insert(value) == value).then_some(row)
        };
        rows = rows
            .iter()
            .flat_map(|row| tables[*table].iter().filter_map(move |e| extend(row, e)))
            .collect();
    }
    rows.retain(|row| clause.less.is_none_or(|[a, b]| row[a] < row[b]));
    rows.retain(|row| clause.successor.is_none_or(|[a, b]| row[a] == row[b].map(|b| b + 1)));
    rows.iter().map(|row| clause.head.1.iter().map(|&slot| row[slot].unwrap()).collect()).collect()
}

fn binary(operation: Operation, second: Instruction) -> Expression {
    let mut expression = Expression::default();
    let operands = vec![expression.push(Instruction::Leaf(0)), expression.push(second)];
    expression.push(Instruction::Apply(operation, operands));
    expression
}

fn leaf(graph: &mut EGraph, number: i64) -> ClassId {
    graph.add_leaf(&number.into()).unwrap()
}

fn with_tables(workers: Workers) -> EGraph {
    let mut graph = EGraph::new(&[], workers).unwrap();
    let merge =
        Merge { expression: binary(Operation::Max, Instruction::Leaf(1)), is_idempotent: true };
    ARITIES.iter().for_each(|&keys| _ = graph.add_table(keys, merge.clone()).unwrap());
    graph
}

fn rules(clauses: &[Clause], graph: &mut EGraph) -> RuleSet {
    let rules = clauses.iter().map(|clause| {
        let mut rule = RuleBuilder::default();
        let mut variables = Vec::from_iter((0..VARIABLES).map(|_| rule.variable()));
        variables.extend([0, 1].map(|number| rule.fixed(leaf(graph, number))));
        let of = |slots: &[Slot]| Vec::from_iter(slots.iter().map(|&slot| variables[slot]));
        for (table, slots) in &clause.body {
            rule.entry(TableId(*table as u32), variables[slots[0]], &of(&slots[1..]));
        }
        clause
            .less
            .inspect(|pair| rule.filter(binary(Operation::Less, Instruction::Leaf(1)), &of(pair)));
        if let Some([a, b]) = clause.successor {
            rule.compute(
                binary(Operation::Add, Instruction::Literal(1.into())),
                &of(&[b]),
                variables[a],
            );
        }
        let (table, head) = (TableId(clause.head.0 as u32), of(&clause.head.1));
        if clause.removes {
            rule.remove(table, &head[1..])
        } else {
            rule.set(table, &head[1..], head[0])
        }
        // After a removal, an old match's action is a change again.
        clauses.iter().any(|clause| clause.removes).then(|| rule.naive());
        rule.build("").unwrap()
    });
    RuleSet::new(rules.collect())
}

fn contents(graph: &EGraph) -> Tables {
    let number = |&class: &ClassId| graph.leaf_value(class).to_string().parse().unwrap();
    [0, 1, 2, 3].map(|table| {
        graph
            .entries(TableId(table))
            .map(|e| (e[1..].iter().map(number).collect(), number(&e[0])))
            .collect()
    })
}

fn set(tables: &mut Tables, table: usize, entry: &[i64]) {
    let output = tables[table].entry(entry[1..].to_vec()).or_insert(entry[0]);
    *output = entry[0].max(*output);
}

#[test]
fn random_programs_give_the_tables_that_nested_loops_give() {
    let mut changes = 0;
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let clauses = Vec::from_iter((0..rng.usize(1..5)).map(|_| random_clause(&mut rng)));
        let mut graphs = [Workers::new(1), Workers::eager(1), Workers::eager(3)].map(with_tables);
        let sets = graphs.each_mut().map(|graph| rules(&clauses, graph));
        let (mut tables, values) = (Tables::default(), rng.i64(2..9));
        for step in 0..6 {
            for _ in 0..if step == 0 { 60 } else { rng.usize(..3) } {
                let table = rng.usize(..ARITIES.len());
                // Skewed, so that some keys have long chains.
                let mut entry = Vec::from_iter(
                    (0..=ARITIES[table]).map(|_| rng.i64(0..values).min(rng.i64(0..values))),
                );
                entry[0] *= i64::from(rng.u8(..4) == 0);
                set(&mut tables, table, &entry);
                for graph in &mut graphs {
                    let classes = Vec::from_iter(entry.iter().map(|&number| leaf(graph, number)));
                    graph.set_many(TableId(table as u32), &classes).unwrap();
                }
            }
            let before = tables.clone();
            for removes in [true, false] {
                for clause in clauses.iter().filter(|clause| clause.removes == removes) {
                    for entry in heads(clause, &before) {
                        if removes {
                            _ = tables[clause.head.0].remove(&entry[1..])
                        } else {
                            set(&mut tables, clause.head.0, &entry)
                        }
                    }
                }
            }
            changes += usize::from(tables != before);
            for (graph, rules) in graphs.iter_mut().zip(&sets) {
                graph.step(rules, None, &mut || false).unwrap();
                assert_eq!(contents(graph), tables, "seed {seed}, step {step}");
            }
        }
    }
    assert!(changes > 150, "the programs are too tame to show anything: {changes}");
}

/// Is always true, and counts its calls.
struct Counter(AtomicUsize);

impl Primitive for Counter {
    fn call(&self, _: &mut Access, _: &[Value]) -> Result<Option<Value>> {
        self.0.fetch_add(1, Relaxed);
        Ok(Some(true.into()))
    }
}

/// In a star, every pair of edges meets at the centre, but few pairs are in a triangle.
#[test]
fn a_triangle_over_a_star_binds_few_more_triples_than_it_matches() {
    let (mut graph, edges, points) = (with_tables(Workers::new(1)), TableId(1), 2000);
    let centre = leaf(&mut graph, 0);
    for point in 1..=points {
        let point = leaf(&mut graph, point);
        graph.set_many(edges, &[centre, centre, point, centre, point, centre]).unwrap();
    }
    let [one, two] = [1, 2].map(|number| leaf(&mut graph, number));
    graph.set(edges, &[one, two], centre).unwrap();
    let (mut rule, counter) = (RuleBuilder::default(), Arc::new(Counter(AtomicUsize::new(0))));
    let (holds, x, y, z) = (rule.fixed(centre), rule.variable(), rule.variable(), rule.variable());
    [[x, y], [y, z], [z, x]].iter().for_each(|edge| rule.entry(edges, holds, edge));
    let mut counted = Expression::default();
    let operands = (0..3).map(|argument| counted.push(Instruction::Leaf(argument))).collect();
    counted.push(Instruction::Call(counter.clone(), operands));
    rule.filter(counted, &[x, y, z]);
    rule.set(TableId(3), &[x, y, z], holds);
    graph.step(&RuleSet::new(vec![rule.build("").unwrap()]), None, &mut || false).unwrap();
    assert_eq!(graph.table_len(TableId(3)), 3);
    assert!(counter.0.load(Relaxed) < 20 * points as usize, "{:?}", counter.0);
}
