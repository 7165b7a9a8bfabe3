//! The engine against a naive closure, with grains so small that threads meet on every step.

use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;

use crate::bulk::canonicalize::with_hasher;
use crate::bulk::sweep::{Ending, sweep};
use crate::congruence::Closure;
use crate::ids::{DenseId, Row};
use crate::support::hash::Hasher;
use crate::{Batch, Columns, EGraph, Image, Options, Readback, Schedule, Workers};

pub(crate) struct Case {
    pub image: Image,
    pub unions: Vec<[u32; 2]>,
}

/// Copies of one random graph, with most leaves joined, so that merges cascade.
pub(crate) fn random_case(seed: u64, most_classes: u32) -> Case {
    let mut rng = Rng::with_seed(seed);
    let (classes, copies) = (rng.u32(1..=most_classes), rng.u32(1..4));
    let leaves = classes.div_ceil(rng.u32(2..10));
    let (cyclic, widest) = (rng.u8(..3) == 0, [1, 2, 2, 5][rng.usize(..4)]);
    let mut base: Vec<(u32, Vec<u32>, u32)> = (0..leaves).map(|c| (3 + c, vec![], c)).collect();
    for class in leaves..classes {
        for _ in 0..1 + u32::from(cyclic && rng.bool()) {
            let bound = if cyclic { classes } else { class };
            let mut children = (0..rng.u32(1..=widest)).map(|_| rng.u32(..bound)).collect();
            // Some rows differ from the last in their operator alone.
            if class > leaves && rng.u8(..8) == 0 {
                children = base[base.len() - 1].1.clone();
            }
            base.push((rng.u32(..3), children, class));
        }
    }
    // Ids with gaps are used as they are, and ids that are far apart are ranked.
    let stride = [1, 1, 3, 1000][rng.usize(..4)];
    let mut ids: Vec<u32> = (0..classes * copies).map(|id| id * stride).collect();
    let mut rows: Vec<_> =
        (0..copies).flat_map(|copy| base.iter().map(move |row| (copy, row))).collect();
    if rng.bool() {
        rng.shuffle(&mut ids);
        rng.shuffle(&mut rows);
    }
    let mut columns =
        Columns { child_offsets: vec![0], commutative: vec![1], ..Columns::default() };
    let mut unions = Vec::new();
    for (copy, (op, children, class)) in rows {
        let id = |class: u32| ids[(class + copy * classes) as usize];
        let mut children: Vec<u32> = children.iter().map(|&child| id(child)).collect();
        if *op == 1 {
            rng.shuffle(&mut children);
        }
        if children.is_empty() && rng.u8(..20) > 0 {
            unions.push([id(*class), ids[*class as usize]]);
        }
        columns.ops.push(if children.is_empty() { op + copy * classes } else { *op });
        columns.children.extend(children);
        columns.child_offsets.push(columns.children.len() as u32);
        columns.eclasses.get_or_insert_default().push(id(*class));
    }
    Case { image: Image::new(columns, &Workers::eager(3)).unwrap(), unions }
}

/// Copies of a DAG in dependency order, spoilt by a few unions and children that look ahead.
fn ordered_case(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let (half, leaves) = (rng.u32(50..600), rng.u32(1..30));
    let (shape, widest) = (rng.u8(..4), [1, 2, 2, 3, 20][rng.usize(..5)]);
    let base: Vec<(u32, Vec<u32>)> = Vec::from_iter((0..half).map(|row| {
        if row < leaves {
            return (4 + row, vec![]);
        }
        let layer = row / leaves * leaves;
        let choices = [layer - leaves..layer, row.saturating_sub(3)..row, 0..row, 0..leaves];
        let children = (0..rng.u32(1..=widest)).map(|_| rng.u32(choices[shape as usize].clone()));
        let children = children.collect();
        (rng.u32(..4), children)
    }));
    let mut columns =
        Columns { child_offsets: vec![0], commutative: vec![1], ..Columns::default() };
    for shift in [0, half] {
        for (op, children) in &base {
            columns.ops.push(if children.is_empty() { op + shift } else { *op });
            columns.children.extend(children.iter().map(|child| child + shift));
            columns.child_offsets.push(columns.children.len() as u32);
        }
    }
    for _ in 0..[0, 0, 2][rng.usize(..3)] {
        let slot = rng.usize(..columns.children.len());
        columns.children[slot] = rng.u32(..2 * half);
    }
    let mut unions = Vec::from_iter((0..leaves).map(|leaf| [leaf, leaf + half]));
    // A repeat of a leaf in its copy's class, as the last row, makes that union come late.
    let mut eclasses = Vec::from_iter(0..2 * half);
    for [leaf, copy] in unions.split_off(leaves.saturating_sub(rng.u32(..3)) as usize) {
        columns.ops.push(4 + leaf);
        columns.child_offsets.push(columns.children.len() as u32);
        eclasses.push(copy);
    }
    columns.eclasses = Some(eclasses);
    unions.extend((0..[0, 0, 2, 100][rng.usize(..4)]).map(|_| [0; 2].map(|_| rng.u32(..2 * half))));
    Case { image: Image::new(columns, &Workers::new(1)).unwrap(), unions }
}

/// Two copies of a graph with several rows to a class, in no order. Their classes read any other,
/// which makes a wide cascade, or mostly the last few, which makes a long one.
fn saturated_case(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let (classes, reach) = (rng.u32(20..300), [1, 3, 1000][rng.usize(..3)]);
    let mut base: Vec<(u32, Vec<u32>, u32)> = Vec::new();
    for class in 0..classes {
        for _ in 0..rng.u32(2..5) {
            let arity = if class == 0 { 0 } else { [0, 1, 1, 2, 2, 2, 2, 4][rng.usize(..8)] };
            let child = |_| (class + classes - rng.u32(1..=reach.min(classes))) % classes;
            let children = Vec::from_iter((0..arity).map(child));
            // Operator 1 commutes. Few others are shared, or one union would merge everything.
            let op =
                if arity > 0 && rng.u8(..4) == 0 { rng.u32(..2) } else { 2 + base.len() as u32 };
            base.push((op, children, class));
        }
    }
    let mut ids = Vec::from_iter(0..2 * classes);
    let mut rows =
        Vec::from_iter([0, 1].into_iter().flat_map(|c| base.iter().map(move |r| (c, r))));
    rng.shuffle(&mut ids);
    rng.shuffle(&mut rows);
    let mut columns =
        Columns { child_offsets: vec![0], commutative: vec![1], ..Columns::default() };
    for (copy, (op, children, class)) in rows {
        let id = |class: u32| ids[(class + copy * classes) as usize];
        let mut children = Vec::from_iter(children.iter().map(|&child| id(child)));
        (*op == 1).then(|| rng.shuffle(&mut children));
        columns.ops.push(if children.is_empty() { op + (copy << 20) } else { *op });
        columns.children.extend(children);
        columns.child_offsets.push(columns.children.len() as u32);
        columns.eclasses.get_or_insert_default().push(id(*class));
    }
    let twins = (0..rng.u32(1..8)).map(|class| [class, class + classes].map(|id| ids[id as usize]));
    Case { unions: twins.collect(), image: Image::new(columns, &Workers::new(1)).unwrap() }
}

#[derive(Debug, PartialEq)]
struct Closed {
    rounds: Vec<(u32, u32)>,
    rewrites: Vec<[u32; 2]>,
    row_map: Vec<u32>,
}

fn naive(Case { image, unions }: &Case) -> Closed {
    let mut parent: BTreeMap<u32, u32> = BTreeMap::new();
    let find = |parent: &BTreeMap<u32, u32>, id| {
        std::iter::successors(Some(id), |id| parent.get(id).copied()).last().unwrap()
    };
    let unite = |parent: &mut BTreeMap<u32, u32>, a, b| {
        let (a, b) = (find(parent, a), find(parent, b));
        a != b && parent.insert(a.max(b), a.min(b)).is_none()
    };
    unions.iter().for_each(|&[a, b]| _ = unite(&mut parent, a, b));
    let mut rounds: Vec<(u32, u32)> = Vec::new();
    loop {
        let mut firsts = HashMap::new();
        let mut pairs = Vec::new();
        let mut row_map = Vec::new();
        for (row, &op) in image.ops().iter().enumerate() {
            let mut children: Vec<u32> =
                image.children_of(row).iter().map(|&c| find(&parent, c)).collect();
            if image.commutative().contains(&op) {
                children.sort();
            }
            let place = firsts.len() as u32;
            let (first, place) = *firsts.entry((op, children)).or_insert((row, place));
            row_map.push(place);
            pairs.push([image.eclasses()[first], image.eclasses()[row]]);
        }
        let dropped_before: u32 = rounds.iter().map(|round| round.0).sum();
        let merges = pairs.iter().filter(|&&[a, b]| unite(&mut parent, a, b)).count() as u32;
        rounds.push(((image.num_rows() - firsts.len()) as u32 - dropped_before, merges));
        if merges == 0 {
            let rewrites = parent.keys().map(|&id| [id, find(&parent, id)]).collect();
            return Closed { rounds, rewrites, row_map };
        }
    }
}

fn totals(rounds: &[(u32, u32)]) -> (u32, u32) {
    rounds.iter().fold((0, 0), |sum, round| (sum.0 + round.0, sum.1 + round.1))
}

fn check(seeds: std::ops::Range<u64>, most_classes: u32, hasher: fn() -> Hasher) {
    seeds.for_each(|seed| check_case(&random_case(seed, most_classes), seed, hasher));
}

fn check_case(case: &Case, seed: u64, hasher: fn() -> Hasher) {
    let expected = naive(case);
    let mut images = Vec::new();
    for schedule in [Schedule::Synchronous { max_rounds: None }, Schedule::Fastest] {
        for workers in [Workers::new(1), Workers::eager(1), Workers::eager(2), Workers::eager(5)] {
            let options = Options { schedule, readback: Readback::Full, workers };
            let outcome =
                with_hasher(&case.image, &case.unions, &options, hasher(), &mut || false).unwrap();
            assert_eq!(outcome.bytes_read(), outcome.bytes_full);
            let canonical = outcome.canonical.unwrap();
            let found: Vec<_> = outcome.rounds.iter().map(|r| (r.pairs, r.merges)).collect();
            let rounds = match schedule {
                Schedule::Fastest => {
                    assert_eq!(totals(&found), totals(&expected.rounds), "seed {seed}");
                    expected.rounds.clone()
                }
                _ => found,
            };
            let closed =
                Closed { rounds, rewrites: canonical.rewrites, row_map: canonical.row_map };
            assert_eq!(closed, expected, "seed {seed}, {options:?}");
            images.push((canonical.image, outcome.signatures));
        }
    }
    assert!(images.iter().all(|image| *image == images[0]), "seed {seed}");
}

#[test]
fn small_graphs_match_the_naive_closure() {
    check(0..300, 60, Hasher::random);
}

#[test]
fn larger_graphs_match_the_naive_closure() {
    check(0..25, 4000, Hasher::random);
}

#[test]
fn no_merge_rests_on_a_hash() {
    check(0..200, 150, Hasher::constant);
}

#[test]
fn ordered_graphs_match_the_naive_closure_however_the_sweep_ends() {
    let mut endings = Vec::new();
    for seed in 0..80 {
        let (case, workers) = (ordered_case(seed), Workers::eager(1));
        check_case(&case, seed, if seed % 8 == 0 { Hasher::constant } else { Hasher::random });
        let unions = case.image.checked_unions(&case.unions, &workers).unwrap();
        let swept = sweep(&case.image, &unions, Hasher::random(), &workers, &mut || false).unwrap();
        endings.extend(
            swept.map(|swept| (swept.ending, swept.counts.examined > case.image.num_rows())),
        );
    }
    for was_repaired in [false, true] {
        assert!(endings.contains(&(Ending::Finished, was_repaired)));
        assert!(endings.contains(&(Ending::GaveUp, was_repaired)));
    }
    assert!(endings.contains(&(Ending::Widening, true)));
}

#[test]
fn saturated_graphs_match_the_naive_closure_by_scans() {
    let mut finished = 0;
    for seed in 0..60 {
        let (case, workers) = (saturated_case(seed), Workers::eager(1));
        check_case(&case, seed, if seed % 8 == 0 { Hasher::constant } else { Hasher::random });
        let unions = case.image.checked_unions(&case.unions, &workers).unwrap();
        let swept = sweep(&case.image, &unions, Hasher::random(), &workers, &mut || false).unwrap();
        finished += usize::from(swept.is_some_and(|swept| swept.ending == Ending::Finished));
    }
    assert!(finished > 40, "{finished}");
}

#[test]
#[ignore = "a long campaign; run it with `cargo test -p egcanon -- --ignored`"]
fn long_campaign() {
    check(1000..31_000, 60, Hasher::random);
    check(1000..1500, 4000, Hasher::random);
    check(1000..6000, 150, Hasher::constant);
    (1000..4000).for_each(|seed| check_case(&ordered_case(seed), seed, Hasher::random));
    (1000..4000).for_each(|seed| check_case(&saturated_case(seed), seed, Hasher::random));
}

#[test]
fn a_class_that_gathered_many_uses_outranks_one_with_a_few() {
    // 1,000 leaves with one use each, a leaf with 16, and unions that join the first 1,000.
    let children: Vec<u32> = (0..1000).chain([1000; 16]).collect();
    let child_offsets = [0; 1001].into_iter().chain(0..=1016).collect();
    let columns =
        Columns { ops: (0..2017).collect(), child_offsets, children, ..Columns::default() };
    let (workers, unions) =
        (Workers::new(1), Vec::from_iter((1..1000).map(|leaf| [0, leaf].map(DenseId))));
    let mut closure = Closure::new(Hasher::random());
    closure
        .load(&Image::new(columns, &workers).unwrap(), &unions, &workers, &mut || false)
        .unwrap();
    closure.round(&workers);
    closure.unite_and_prefetch(Row(0), Row(1000));
    assert_eq!(closure.settle_once(&workers, |_, _| ()).examined, 16);
}

#[test]
fn a_batch_on_any_threads_equals_its_rows_added_one_by_one() {
    for seed in 0..60 {
        let (mut rng, case) = (Rng::with_seed(seed), random_case(seed, 200));
        let start = |workers| {
            let mut graph = EGraph::from_image(&case.image, Default::default(), workers).unwrap();
            graph.union_many(bytemuck::cast_slice(&case.unions)).unwrap();
            graph
        };
        let mut single = start(Workers::new(1));
        let (mut ops, mut child_offsets, mut children) = (vec![], vec![0], vec![]);
        let (mut costs, mut classes) = (vec![], Vec::<crate::ClassId>::new());
        // The image's rows are old, until a child is swapped for an earlier row of the batch.
        for row in 0..600 {
            let model = rng.usize(..case.image.num_rows());
            let mut ids = case.image.children_of(model).to_vec();
            for id in &mut ids {
                let earlier = (row > 0 && rng.u8(..4) == 0).then(|| rng.usize(..row));
                children.push(earlier.map_or(i64::from(*id), |earlier| !(earlier as i64)));
                *id = earlier.map_or(*id, |earlier| classes[earlier].0);
            }
            ops.push(case.image.ops()[model]);
            costs.push([1.0, 1.0, 2.0, 0.5][rng.usize(..4)]);
            child_offsets.push(children.len() as u32);
            classes.push(
                single.add(crate::OpId(ops[row]), bytemuck::cast_slice(&ids), costs[row]).unwrap(),
            );
        }
        let expected = single.to_image(&[], &mut || false).unwrap();
        let batch = Batch {
            ops: &ops,
            child_offsets: &child_offsets,
            children: &children,
            costs: Some(&costs),
        };
        for workers in [Workers::new(1), Workers::eager(3)] {
            let mut graph = start(workers);
            assert_eq!(graph.add_many(batch, &mut || false).unwrap(), classes, "seed {seed}");
            assert_eq!(graph.to_image(&[], &mut || false).unwrap(), expected, "seed {seed}");
        }
    }
}
