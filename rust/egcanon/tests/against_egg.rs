//! The engine and egg, given the same rows and unions, must find the same classes.

use std::collections::HashMap;

use egcanon::{ClassId, Columns, EGraph, Image, OpId, Options, Schedule, Workers, canonicalize};
use egg::{Id, SymbolLang};
use fastrand::Rng;

/// For each item, the first that has the same class.
fn partition<T: std::hash::Hash + Eq>(classes: impl Iterator<Item = T>) -> Vec<usize> {
    let mut firsts = HashMap::new();
    classes.enumerate().map(|(item, class)| *firsts.entry(class).or_insert(item)).collect()
}

#[test]
fn partitions_and_row_counts_agree() {
    let mut derived_merges = 0;
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let rows = rng.u32(1..400);
        let mut theirs = egg::EGraph::<SymbolLang, ()>::default();
        let mut grown = EGraph::new(&[], Workers::default()).unwrap();
        let mut columns = Columns { child_offsets: vec![0], ..Columns::default() };
        let (mut their_ids, mut grown_ids) = (Vec::<Id>::new(), Vec::<ClassId>::new());
        let mut unions = Vec::new();
        for row in 0..rows {
            let arity = if row == 0 { 0 } else { [0, 1, 1, 2, 2, 3][rng.usize(..6)] };
            let op = rng.u32(..if arity == 0 { 20 } else { 2 });
            let children: Vec<u32> =
                (0..arity).map(|_| rng.u32(..row).min(rng.u32(..row))).collect();
            let node = SymbolLang::new(
                op.to_string(),
                children.iter().map(|&c| their_ids[c as usize]).collect(),
            );
            their_ids.push(theirs.add(node));
            let classes: Vec<ClassId> = children.iter().map(|&c| grown_ids[c as usize]).collect();
            grown_ids.push(grown.add(OpId(op), &classes, 1.0).unwrap());
            columns.ops.push(op);
            columns.children.extend(children);
            columns.child_offsets.push(columns.children.len() as u32);
            if rng.u8(..12) == 0 {
                let [a, b] = [rng.usize(..=row as usize), rng.usize(..=row as usize)];
                theirs.union(their_ids[a], their_ids[b]);
                grown.union(grown_ids[a], grown_ids[b]).unwrap();
                unions.push([a as u32, b as u32]);
            }
        }
        theirs.rebuild();
        grown.rebuild(&mut || false).unwrap();
        let expected = partition(their_ids.iter().map(|&id| theirs.find(id)));
        assert_eq!(partition(grown_ids.iter().map(|&id| grown.find(id))), expected, "seed {seed}");

        let image = Image::new(columns, &Workers::default()).unwrap();
        for schedule in [Schedule::Fastest, Schedule::Synchronous { max_rounds: None }] {
            let outcome =
                canonicalize(&image, &unions, &Options { schedule, ..Options::default() }).unwrap();
            derived_merges += outcome.rounds.iter().map(|round| round.merges).sum::<u32>();
            let ours = outcome.canonical.unwrap();
            assert_eq!(partition((0..rows).map(|id| ours.find(id))), expected, "seed {seed}");
            assert_eq!(ours.image.num_rows(), theirs.total_number_of_nodes(), "seed {seed}");
        }
    }
    assert!(derived_merges > 10_000, "the graphs are too tame to show anything");
}
