//! Saturation against its definition, with cut-offs so small that small graphs reach every path.

mod joins;
mod naive;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;

use self::naive::Naive;
use super::{Limits, Rewrite, Rule, Saturation, Scheduler, StopReason};
use crate::egraph::LoggedRule;
use crate::tuning::{MOST_GROWTH, WAVE_RULES};
use crate::{Analysis, ClassId, EGraph, Image, OpId, Pattern, Result, Term, Value, Workers};

const COMMUTATIVE: [u32; 1] = [0];
const FOLDED: u32 = 1;
const CONSTANTS: Range<u32> = 10..13;

/// The naive graph's operators are numbers, of which only some stand for constants.
fn value(op: u32) -> Value {
    if CONSTANTS.contains(&op) { Value::Int(op.into()) } else { format!("op{op}").as_str().into() }
}

fn term(pattern: &Pattern) -> Term {
    let (mut term, name) = (Term::default(), |variable| format!("v{variable}"));
    for node in pattern.nodes() {
        match node {
            crate::PatternNode::Variable(variable) => term.push_variable(&name(variable)),
            crate::PatternNode::Row { op, children } => term.push(value(op), children),
        }
        .unwrap();
    }
    term
}

fn compiled(rule: &LoggedRule) -> Rule {
    let premises =
        rule.premises().iter().map(|(v, pattern)| (format!("v{v}").into(), term(pattern)));
    let (lhs, rhs) = (term(rule.lhs()), rule.rhs().map(term));
    Rewrite { lhs, rhs, premises: premises.collect(), ..Rewrite::default() }.compile().unwrap()
}

/// Adds modulo 3.
fn modular(constants: &[Value]) -> Result<Option<Value>> {
    let ops = constants.iter().map(|value| value.to_string().parse().unwrap());
    Ok(Some(value(naive::fold(&CONSTANTS, &ops.collect::<Vec<u32>>()))))
}

/// The size of a class's smallest term.
struct Size;

fn size(value: &Value) -> i64 {
    if let Value::Int(size) = *value { size } else { panic!("{value} is no size") }
}

impl Analysis for Size {
    fn make(&self, _: &Value, children: &[Value]) -> Result<Value> {
        Ok(Value::Int(1 + children.iter().map(size).sum::<i64>()))
    }

    fn merge(&self, a: &Value, b: &Value) -> Result<Value> {
        Ok(Value::Int(size(a).min(size(b))))
    }
}

/// Appends a random subpattern. `used` counts the variables, of which there may be `most`.
fn grow(rng: &mut Rng, pattern: &mut Pattern, depth: u32, used: &mut u32, most: u32) -> u32 {
    if depth == 0 || (rng.u8(..4) == 0 && (!pattern.is_empty() || rng.u8(..4) == 0)) {
        if most == 0 || rng.u8(..8) == 0 {
            return pattern.push_row(rng.u32(10..18), &[]).unwrap();
        }
        let variable = rng.u32(..most).min(*used);
        *used = (*used).max(variable + 1);
        return pattern.push_variable(variable).unwrap();
    }
    let arity = [1, 2, 2, 2, 3][rng.usize(..5)];
    let children: Vec<u32> =
        (0..arity).map(|_| grow(rng, pattern, depth - 1, used, most)).collect();
    pattern.push_row(rng.u32(..3), &children).unwrap()
}

fn random_pattern(rng: &mut Rng, depth: u32, used: &mut u32, most: u32) -> Pattern {
    let mut pattern = Pattern::default();
    grow(rng, &mut pattern, depth, used, most);
    pattern
}

fn random_rule(rng: &mut Rng) -> LoggedRule {
    let (mut used, depth) = (0, rng.u32(1..3));
    let lhs = random_pattern(rng, depth, &mut used, 6);
    let mut premises = Vec::new();
    if rng.u8(..4) == 0 {
        let most = used + 1;
        let pattern = random_pattern(rng, 1, &mut used, most);
        let subject = rng.u32(..=used);
        used = used.max(subject + 1);
        premises.push((subject, pattern));
    }
    let (most, depth) = (used, rng.u32(0..3));
    LoggedRule::new("", lhs, Some(random_pattern(rng, depth, &mut used, most)), premises, false)
        .unwrap()
}

fn saturate(graph: &mut EGraph, rules: &[Rule], limits: Limits) -> Result<Saturation> {
    let report = graph.saturate(rules, &limits, &mut (), &mut || false)?;
    assert_eq!(graph.closure().check_invariants(), Ok(()));
    Ok(report)
}

fn every_match(iterations: usize) -> Limits {
    Limits { max_iterations: Some(iterations), scheduler: Scheduler::All, ..Limits::default() }
}

fn image(graph: &mut EGraph) -> Image {
    graph.to_image(&[], &mut || false).unwrap().0
}

fn assert_sizes_are_least(graph: &mut EGraph) {
    let (image, mut sizes) = (image(graph), BTreeMap::<u32, i64>::new());
    for _ in 0..image.num_classes().min(50) {
        for (row, &class) in image.eclasses().iter().enumerate() {
            let below: Option<i64> = image.children_of(row).iter().map(|c| sizes.get(c)).sum();
            let least =
                below.map(|sum| sum + 1).into_iter().chain(sizes.get(&class).copied()).min();
            sizes.extend(least.map(|size| (class, size)));
        }
    }
    sizes.iter().for_each(|(&class, size)| {
        assert_eq!(graph.data(ClassId(class)), Some(&Value::Int(*size)))
    });
}

/// Iterates a random case beside the naive graph, and returns how many iterations were compared.
fn check_case(seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let rules: Vec<LoggedRule> = (0..rng.usize(1..6)).map(|_| random_rule(&mut rng)).collect();
    let ours: Vec<Rule> = rules.iter().map(compiled).collect();
    let (folds, analyses) = (seed % 4 == 1, seed % 4 == 2 || seed % 8 == 1);
    let mut naive = Naive::new(&COMMUTATIVE, folds.then_some((FOLDED, CONSTANTS)));
    let mut graphs = [Workers::new(1), Workers::eager(1), Workers::eager(3)].map(|workers| {
        let mut graph = EGraph::new(&COMMUTATIVE.map(value), workers).unwrap();
        let folded: OpId = graph.operators_mut().intern(&value(FOLDED)).unwrap();
        folds.then(|| graph.set_fold(folded, Arc::new(modular)).unwrap());
        analyses.then(|| graph.set_analysis(Arc::new(Size)));
        graph
    });
    let mut terms: Vec<(Term, u32)> = Vec::new();
    for step in 0..8 {
        // The graph also changes between calls, by a little or a lot.
        for _ in 0..if step == 0 { rng.usize(1..30) } else { rng.usize(..2) } {
            let pattern = random_pattern(&mut rng, 3, &mut 0, 0);
            let term = term(&pattern);
            terms.push((term.clone(), naive.add(&pattern, &BTreeMap::new())));
            for graph in &mut graphs {
                if graph.add_term(&term, &[], &mut || false).is_err() {
                    return step;
                }
            }
        }
        let [a, b] = [0, 1].map(|_| &terms[rng.usize(..terms.len())]);
        naive.union(a.1, b.1);
        naive.rebuild();
        let expected = naive
            .matches(&LoggedRule::new("", rules[0].lhs().clone(), None, vec![], false).unwrap());
        if naive.rows.len() > 250 || rules.iter().any(|rule| naive.matches(rule).len() > 1500) {
            return step;
        }
        naive.iterate(&rules);
        let mut reports = Vec::new();
        for graph in &mut graphs {
            let run = |graph: &mut EGraph| {
                let [a, b] = [a, b].map(|term| graph.lookup(&term.0, &[], &mut || false));
                graph.union(a?.unwrap(), b?.unwrap())?;
                let found = graph.matches(&term(rules[0].lhs()), None, &mut || false)?;
                let width = expected.first().map_or(1, |(_, bindings)| 1 + bindings.len());
                assert_eq!(found.len(), expected.len() * width, "seed {seed}");
                saturate(graph, &ours, every_match(1))
            };
            let Ok(report) = run(graph) else {
                let leaves = CONSTANTS.filter_map(|op| naive.rows.get(&(op, vec![])));
                let classes: std::collections::BTreeSet<_> = leaves.clone().collect();
                assert!(folds && classes.len() < leaves.count(), "seed {seed}");
                return step;
            };
            let counts = (graph.num_rows(), graph.num_classes());
            assert_eq!(counts, (naive.rows.len(), naive.classes().len()), "seed {seed}, {step}");
            analyses.then(|| assert_sizes_are_least(graph));
            let counts = report.iterations.iter().map(|i| (i.matches, i.changes));
            reports.push((Vec::from_iter(counts), image(graph)));
        }
        assert_eq!(reports[1], reports[2], "seed {seed}, step {step}");
    }
    8
}

#[test]
fn random_rules_give_the_naive_counts_and_one_image_on_any_threads() {
    assert!((0..250).map(check_case).sum::<usize>() > 800);
}

#[test]
#[ignore = "a long campaign; run it with `cargo test -p egcanon -- --ignored`"]
fn long_campaign() {
    assert!((1000..9000).map(check_case).sum::<usize>() > 8000);
}

/// A sum of `leaves` variables, with the rules for associativity and commutativity.
fn sum_of(leaves: usize, workers: Workers) -> (EGraph, [Rule; 2]) {
    let mut graph = EGraph::new(&[], workers).unwrap();
    let text = (1..leaves).fold("x0".to_owned(), |sum, leaf| format!("(+ {sum} x{leaf})"));
    graph.add_term(&text.parse().unwrap(), &[], &mut || false).unwrap();
    let rules = [("(+ ?a ?b)", "(+ ?b ?a)"), ("(+ (+ ?a ?b) ?c)", "(+ ?a (+ ?b ?c))")];
    (graph, rules.map(|(lhs, rhs)| Rule::parse(lhs, rhs).unwrap()))
}

#[test]
fn a_sum_saturates_to_its_subsets_in_memory_that_follows_the_live_rows() {
    for scheduler in [Scheduler::All, Scheduler::Backoff] {
        let (mut graph, rules) = sum_of(8, Workers::eager(2));
        let limits = Limits { max_iterations: None, scheduler, ..Limits::default() };
        let report = saturate(&mut graph, &rules, limits).unwrap();
        assert_eq!(report.stop, StopReason::Saturated);
        assert_eq!((graph.num_rows(), graph.num_classes()), (6561 - 512 + 1 + 8, 255));
        assert!(graph.closure().num_rows() <= 2 * graph.num_rows());
        let has_rested = report.iterations.iter().any(|iteration| iteration.resting > 0);
        assert_eq!(has_rested, scheduler == Scheduler::Backoff);
    }
}

#[test]
fn a_row_limit_cuts_in_at_one_place_on_any_threads_and_the_run_can_go_on() {
    for max_rows in [13, 20, 100, 700, 1500] {
        let images = [1, 2, 5].map(|threads| {
            let (mut graph, rules) = sum_of(7, Workers::eager(threads));
            let limits = Limits { max_rows: Some(max_rows), ..every_match(99) };
            assert_eq!(saturate(&mut graph, &rules, limits).unwrap().stop, StopReason::MaxRows);
            assert!((max_rows - 1..=max_rows * 21 / 20).contains(&graph.num_rows()));
            let cut = image(&mut graph);
            let mut restored = EGraph::restore(
                &graph.save(&mut || false).unwrap(),
                graph.operators().clone(),
                graph.workers(),
            );
            for graph in [&mut graph.try_clone().unwrap(), restored.as_mut().unwrap(), &mut graph] {
                saturate(graph, &rules, every_match(99)).unwrap();
                assert_eq!(graph.num_classes(), 127);
            }
            (cut, image(&mut graph))
        });
        assert!(images.iter().all(|image| *image == images[0]), "{max_rows}");
    }
}

/// Near its row limit, a small graph searches for some rules only after it has applied others.
#[test]
fn a_row_limit_that_is_not_reached_changes_no_iteration() {
    let mut compared = 0;
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let rules = Vec::from_iter((0..3 * WAVE_RULES).map(|_| compiled(&random_rule(&mut rng))));
        let mut graph = EGraph::new(&COMMUTATIVE.map(value), Workers::new(1)).unwrap();
        for _ in 0..4 {
            let pattern = random_pattern(&mut rng, 2, &mut 0, 0);
            graph.add_term(&term(&pattern), &[], &mut || false).unwrap();
        }
        for _ in 0..3 {
            let (mut limited, most) =
                (graph.try_clone().unwrap(), MOST_GROWTH * graph.num_rows() - 1);
            let limits = Limits { max_rows: Some(most), ..every_match(1) };
            if saturate(&mut limited, &rules, limits).unwrap().stop == StopReason::MaxRows {
                break;
            }
            saturate(&mut graph, &rules, every_match(1)).unwrap();
            let counts = |graph: &EGraph| (graph.num_rows(), graph.num_classes());
            assert_eq!(counts(&limited), counts(&graph), "seed {seed}");
            (graph, compared) = (limited, compared + 1);
        }
    }
    assert!(compared > 50, "{compared}");
}

#[test]
fn rules_that_a_full_graph_passed_over_match_in_the_next_run() {
    let (mut graph, sums) = sum_of(7, Workers::new(1));
    let marks =
        (0..WAVE_RULES).map(|n| Rule::parse("(+ ?a x0)", &format!("(mark{n} ?a)")).unwrap());
    let rules = Vec::from_iter(sums.into_iter().chain(marks));
    let mut whole = graph.try_clone().unwrap();
    saturate(&mut whole, &rules, every_match(99)).unwrap();
    for max_rows in [15, 100, 700] {
        let limits = Limits { max_rows: Some(max_rows), ..every_match(99) };
        assert_eq!(saturate(&mut graph, &rules, limits).unwrap().stop, StopReason::MaxRows);
    }
    saturate(&mut graph, &rules, every_match(99)).unwrap();
    assert_eq!((graph.num_rows(), graph.num_classes()), (whole.num_rows(), whole.num_classes()));
}

#[test]
fn an_interrupt_at_any_point_leaves_a_graph_that_saturates() {
    for polls in (0..400).step_by(13) {
        let (mut graph, rules) = sum_of(6, Workers::eager(2));
        let mut left = 0..polls;
        _ = graph.saturate(&rules, &every_match(99), &mut (), &mut || left.next().is_none());
        saturate(&mut graph, &rules, every_match(99)).unwrap();
        assert_eq!((graph.num_rows(), graph.num_classes()), (729 - 128 + 1 + 6, 63));
    }
}

#[test]
fn small_changes_to_a_large_graph_find_only_their_own_matches() {
    let mut graph = EGraph::new(&[], Workers::new(1)).unwrap();
    let mut add = |text: &str| graph.add_term(&text.parse().unwrap(), &[], &mut || false);
    (0..2000).for_each(|leaf| _ = add(&format!("(f (g x{leaf}) y{leaf})")));
    // Each iteration joins the next x to its y, which lets one more `f` match.
    (0..40)
        .for_each(|leaf| _ = add(&format!("(next (f (g x{leaf}) y{leaf}) x{0} y{0})", leaf + 1)));
    let [x, y] = ["x0", "y0"].map(|leaf| add(leaf).unwrap());
    graph.union(x, y).unwrap();
    let rule = |lhs, rhs| Rule::parse(lhs, rhs).unwrap();
    let rules = [rule("(f (g ?a) ?a)", "done"), rule("(next done ?x ?y)", "(same ?x ?y)")];
    let [lhs, y, same] = ["?x", "?y", "(same ?x ?y)"].map(|text| text.parse().unwrap());
    let join =
        Rewrite { lhs, rhs: Some(y), premises: vec![("z".into(), same)], ..Rewrite::default() };
    let join = join.compile().unwrap();
    let report = saturate(&mut graph, &[&rules[..], &[join]].concat(), every_match(999)).unwrap();
    assert_eq!((report.stop, report.iterations.len()), (StopReason::Saturated, 3 * 40 + 2));
    assert!(report.iterations.iter().all(|iteration| iteration.matches <= 3));
}

/// So many rows change that the index lists its mentions afresh, more than once.
#[test]
fn each_of_many_unions_between_saturations_is_matched() {
    let mut graph = EGraph::new(&[], Workers::new(1)).unwrap();
    let rules = [Rule::parse("(f ?a ?a)", "(g ?a)").unwrap()];
    let add = |graph: &mut EGraph, text: String| {
        graph.add_term(&text.parse().unwrap(), &[], &mut || false).unwrap()
    };
    let (pairs, aliases) = (64, 12);
    let names = |pair| (0..=aliases).map(move |alias| format!("x{pair}_{alias}"));
    for pair in 0..pairs {
        names(pair).for_each(|name| _ = add(&mut graph, name));
        add(&mut graph, format!("(f x{pair}_0 x{pair}_{aliases})"));
    }
    // Each union gives a row's second child a smaller id, and the last makes it the first child.
    for (alias, pair) in (0..aliases).rev().flat_map(|alias| (0..pairs).map(move |p| (alias, p))) {
        let [a, b] = [alias, aliases].map(|alias| add(&mut graph, format!("x{pair}_{alias}")));
        graph.union(a, b).unwrap();
        let rows = graph.num_rows();
        saturate(&mut graph, &rules, every_match(9)).unwrap();
        assert_eq!(graph.num_rows() - rows, usize::from(alias == 0));
    }
}
