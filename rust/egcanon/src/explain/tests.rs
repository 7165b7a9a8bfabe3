//! What Python's tests can't reach: colliding hashes, Rust's own steps, and the stored log.

use super::unions::with_hasher;
use super::{Explanation, Log, Prover, Reason, Term, TermId};
use crate::saturate::{Limits, Rule};
use crate::support::hash::Hasher;
use crate::tests::{Case, random_case};
use crate::{Columns, EGraph, Image, Options, Pattern, Workers, canonicalize};

#[derive(Debug, PartialEq)]
struct Tree(Result<u32, TermId>, Vec<Tree>);

fn tree(why: &Explanation, term: TermId) -> Tree {
    let children = why.children(term).iter().map(|&child| tree(why, child));
    Tree(why.op(term).ok_or(term), children.collect())
}

fn assert_steps_lead_across(why: &Explanation) {
    let [mut term, right] = why.sides().map(|side| tree(why, side));
    for step in why.steps() {
        let place = step.path.iter().fold(&mut term, |term, &at| &mut term.1[at as usize]);
        assert_eq!(std::mem::replace(place, tree(why, step.after)), tree(why, step.before));
    }
    assert_eq!((term, why.steps().count() as f64), (right, why.num_steps()));
}

#[test]
fn no_proof_rests_on_a_hash() {
    for seed in 0..150 {
        let Case { image, unions } = random_case(seed, 7);
        let closed = canonicalize(&image, &unions, &Options::default()).unwrap().canonical.unwrap();
        let last = image.eclasses()[image.num_rows() - 1];
        for &class in image.eclasses() {
            let pair = [class, last];
            let why =
                with_hasher(&image, &unions, pair, Hasher::constant(), &mut || false).unwrap();
            assert_eq!(why.is_some(), closed.find(class) == closed.find(last), "seed {seed}");
            why.iter().for_each(assert_steps_lead_across);
        }
    }
}

fn saturated() -> (Log, [Pattern; 2]) {
    let empty = Columns { child_offsets: vec![0], ..Columns::default() };
    let start = Image::new(empty, &Workers::default()).unwrap();
    let mut graph = EGraph::from_image(&start, Default::default(), Workers::default()).unwrap();
    graph.record_proofs(&start);
    let terms = ["(+ (+ a b) (f c))", "(+ (f d) (+ b a))", "c", "d"].map(|t| {
        t.parse::<crate::Term>().unwrap().to_pattern(|op| graph.operators_mut().intern(op)).unwrap()
    });
    let ids = terms.each_ref().map(|term| graph.add_pattern(term, &[], &mut || false).unwrap());
    graph.union_because(ids[2], ids[3], Some(5)).unwrap();
    let rules = [Rule::parse("(+ ?x ?y)", "(+ ?y ?x)").unwrap()];
    graph.saturate(&rules, &Limits::default(), &mut (), &mut || false).unwrap();
    let spelled = graph.spell(&terms[1], &[], ids[0]).unwrap();
    assert!(matches!(spelled, Term::Spelled(_)));
    graph.union_terms(spelled, Term::Id(ids[2].0), None).unwrap();
    let [left, right, ..] = terms;
    (graph.proof_log().unwrap().clone(), [left, right])
}

#[test]
fn a_stored_log_explains_as_the_original_does() {
    let (log, terms) = saturated();
    let restored = Log::from_words(&log.start, &["swap".into()], &log.to_words().unwrap()).unwrap();
    for log in [log, restored] {
        let why = Prover::default().explain(&log, terms.each_ref(), &[], &mut || false);
        let why = why.unwrap().unwrap();
        assert_eq!(why.reasons(), [Reason::Rule(0), Reason::Given(Some(5))].into());
        assert_eq!(why.num_steps(), 3.0);
        assert_steps_lead_across(&why);
    }
}

#[test]
fn a_damaged_log_is_an_error_or_a_log_but_never_a_panic() {
    let (log, terms) = saturated();
    let (words, names) = (log.to_words().unwrap(), ["swap".to_string()]);
    for place in 0..words.len() {
        assert!(Log::from_words(&log.start, &names, &words[..place]).is_err());
        for value in [0, 1, 2, 7, 99, u32::MAX] {
            let mut words = words.clone();
            words[place] = value;
            if let Ok(log) = Log::from_words(&log.start, &names, &words) {
                _ = Prover::default().explain(&log, terms.each_ref(), &[], &mut || false);
            }
        }
    }
}
