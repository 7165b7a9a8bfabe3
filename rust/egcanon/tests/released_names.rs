//! Every name that the first release exported, with its type. A change that breaks this breaks users.

#![allow(clippy::type_complexity)]

use std::ops::Range;
use std::time::Instant;

use egcanon::extract::{Extraction, Extractor, Graph, Reduced, Request};
use egcanon::{
    Batch, Buffer, Canonical, Columns, Dense, EGraph, Error, HugePages, Image, MAX_CHILD_SLOTS,
    MAX_ID, MAX_ROWS, Options, Outcome, Readback, Resident, Result, Round, Schedule, Stop, Workers,
    canonicalize, canonicalize_until, memory, signature,
};

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

type Pairs<'a> = &'a [[u32; 2]];

const _: () = {
    let _: fn(&Image, Pairs, &Options) -> Result<Outcome> = canonicalize;
    let _: fn(&Image, Pairs, &Options, Stop) -> Result<Outcome> = canonicalize_until;
    let _: fn(&Outcome) -> usize = Outcome::bytes_read;
    let _: fn(&Canonical, u32) -> u32 = Canonical::find;

    let _: [fn(&Image) -> &[u32]; 6] = [
        Image::ops,
        Image::child_offsets,
        Image::children,
        Image::eclasses,
        Image::commutative,
        Image::roots,
    ];
    let _: [fn(&Image) -> usize; 2] = [Image::num_rows, Image::num_classes];
    let _: fn(&Image) -> Option<&[f64]> = Image::costs;
    let _: fn(&Image, usize) -> Range<usize> = Image::slots_of;
    let _: fn(&Image, usize) -> &[u32] = Image::children_of;
    let _: fn(&Image, u32) -> bool = Image::is_commutative;
    let _: fn(&Image, Pairs) -> Result<Vec<[u32; 2]>> = Image::dense_unions;

    let _: fn(&Image, Pairs, Workers, Stop) -> Result<Resident> = Resident::new_until;
    let _: fn(&mut Resident, &Image, Pairs) -> Result<bool> = Resident::load;
    let _: fn(&mut Resident) -> Result<()> = Resident::reset;
    let _: fn(&mut Resident, Option<u64>, Stop) -> Result<()> = Resident::advance;
    let _: fn(&Resident) -> bool = Resident::converged;
    let _: fn(&Resident) -> &[Round] = Resident::rounds;
    let _: fn(&Resident, Readback) -> Result<Outcome> = Resident::read;

    let _: fn(&[u32], Workers) -> Result<EGraph> = EGraph::new;
    let _: fn(&Image, Workers) -> Result<EGraph> = EGraph::from_image;
    let _: [fn(&EGraph) -> usize; 2] = [EGraph::num_rows, EGraph::num_classes];
    let _: fn(&EGraph) -> bool = EGraph::is_rebuilt;
    let _: fn(&EGraph, u32) -> Option<u32> = EGraph::find;
    let _: fn(&mut EGraph, u32, &[u32], f64) -> Result<u32> = EGraph::add;
    let _: fn(&mut EGraph, Batch, Stop) -> Result<Vec<u32>> = EGraph::add_many;
    let _: fn(&mut EGraph, u32, u32) -> Result<bool> = EGraph::union;
    let _: fn(&mut EGraph, Pairs) -> Result<usize> = EGraph::union_many;
    let _: fn(&mut EGraph, Stop) -> Result<usize> = EGraph::rebuild;
    let _: fn(&mut EGraph, &[u32], Stop) -> Result<(Image, Vec<u32>)> = EGraph::to_image;

    let _: fn(&Image, &Request) -> Result<Extractor> = Extractor::new;
    let _: fn(&Extractor) -> Option<u32> = Extractor::barren_root;
    let _: fn(&Extractor) -> Result<Extraction> = Extractor::tree;
    let _: fn(&Extractor, Option<Instant>, Stop) -> Result<Extraction> = Extractor::greedy;
    let _: fn(&Extractor, Option<Instant>, Stop) -> Result<Reduced> = Extractor::reduce;
    let _: fn(&Extractor, &Reduced, &[u32]) -> Result<Extraction> = Extractor::expand;
    let _: fn(&Reduced) -> &Graph = Reduced::graph;
    let _: fn(&Reduced) -> bool = Reduced::is_solved;
    let _: fn(&Reduced, &[u32]) -> Result<bool> = Reduced::is_term;
    let _: fn(&Reduced, Option<Instant>, Stop) -> Result<Vec<u32>> = Reduced::search;
    let _: [fn(&Graph) -> &[u32]; 2] = [Graph::roots, Graph::classes];
    let _: fn(&Graph) -> &[f64] = Graph::costs;
    let _: fn(&Graph) -> (&[u32], &[u32]) = Graph::child_lists;
    let _: fn(&Graph) -> Result<Vec<u32>> = Graph::components;

    let _: [fn(usize) -> Result<Vec<u8>>; 2] = [memory::with_capacity, memory::zeroed];
    let _: fn(usize, u8) -> Result<Vec<u8>> = memory::filled;
    let _: fn(&[u8]) -> Result<Vec<u8>> = memory::copied;
    let _: fn(Range<u8>) -> Result<Vec<u8>> = memory::collected;
    let _: fn(&mut Vec<u8>, usize) -> Result<()> = memory::reserve;
    let _: fn(&mut Vec<u8>, u8) -> Result<()> = memory::push;
    let _: fn(usize) -> bool = memory::has_room_for_threads;

    let _ = Batch { ops: &[0u32], child_offsets: &[0u32], children: &[0i64], costs: Some(&[1.0]) };
    let _ = Request { roots: &[0u32], costs: Some(&[1.0]), subsumed: Some(&[false]) };
    let _ = Round { pairs: 0u32, merges: 0u32, rows_examined: 0u32, seconds: 0f32 };
    let _ = |Extraction { rows, tree_cost, dag_cost }| -> (Vec<u32>, f64, f64) {
        (rows, tree_cost, dag_cost)
    };
    let _ = |mode| match mode {
        Readback::None | Readback::Signatures | Readback::Full => {}
    };
    let _ = |schedule| match schedule {
        Schedule::Fastest => None::<u64>,
        Schedule::Synchronous { max_rounds } => max_rounds,
    };
    let _ = |error| matches!(error, Error::Input(_) | Error::OutOfMemory | Error::Interrupted);
    assert!(MAX_ID == u32::MAX - 1 && MAX_ROWS >= 1 << 30 && MAX_CHILD_SLOTS >= (1 << 31) - 1);
};

#[test]
fn a_program_for_the_first_release_gives_the_same_answers() -> Result<()> {
    fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Image, Outcome, Resident, EGraph, Extractor, Reduced, Workers, Error)>();

    let workers = Workers::new(2);
    let columns = Columns {
        ops: vec![0, 1, 2, 2],
        child_offsets: vec![0, 0, 0, 1, 2],
        children: vec![0, 1000],
        eclasses: Some(vec![0, 1000, 2000, 3000]),
        costs: None,
        commutative: vec![],
        roots: vec![3000],
    };
    let image = Image::new(columns, &workers)?;
    let options = Options { schedule: Schedule::Fastest, readback: Readback::Full, workers };
    let Outcome { converged, rounds, signatures, canonical, bytes_full, .. } =
        canonicalize(&image, &[[0, 1000]], &options)?;
    let Canonical { image: result, rewrites, row_map } = canonical.unwrap();
    assert_eq!((converged, rounds[0].merges, bytes_full), (true, 1, 96));
    assert_eq!(
        (result.roots(), rewrites, row_map),
        (&[2000][..], vec![[1000, 0], [3000, 2000]], vec![0, 1, 2, 2])
    );
    assert_eq!(signatures.unwrap()[3], signature(2, [0]));

    let dense @ Dense { eclasses, children, bound, ids, .. } = image.dense()?;
    assert_eq!(
        (eclasses, children, bound, ids),
        (&[0, 1, 2, 3][..], &[0, 1][..], 4, Some(image.eclasses()))
    );
    assert_eq!((dense.to_dense(2000), dense.to_public(2)), (Some(2), 2000));
    let buffers: Vec<Buffer> = Resident::new(&image, &[], workers)?.buffers().collect();
    assert_eq!(buffers[0].0, "nodes");

    let mut column: Vec<u8> = workers.column(workers.grain(), |_, piece| piece.fill(1))?;
    workers.chunks(&mut column, |_, piece| piece[0] += 1);
    workers.each(column.iter_mut().take(workers.threads()), |item| *item += 1);
    assert_eq!(column[..3], [3, 2, 1]);
    Ok(())
}
