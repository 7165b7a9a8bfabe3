//! From an image and unions to the fixed point, by the route that the options ask for.

use std::time::Instant;

use crate::bulk::scans;
use crate::bulk::sweep;
use crate::support::hash::Hasher;
use crate::{Image, Outcome, Readback, Resident, Result, Round, Stop, Workers};

/// The route to the fixed point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Schedule {
    /// Any route. The rounds describe the one that was taken.
    #[default]
    Fastest,
    /// Rounds that each see the classes as they stood at the round's start.
    Synchronous {
        /// Stop after this many rounds, even short of the fixed point.
        max_rounds: Option<u64>,
    },
}

/// How to canonicalize.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The route to take.
    pub schedule: Schedule,
    /// How much to copy out.
    pub readback: Readback,
    /// The threads to use.
    pub workers: Workers,
}

/// Applies `unions`, which are pairs of class ids, and computes the least congruence.
pub fn canonicalize(image: &Image, unions: &[[u32; 2]], options: &Options) -> Result<Outcome> {
    canonicalize_until(image, unions, options, &mut || false)
}

/// As [`canonicalize`], but gives up soon after `stop` returns true.
pub fn canonicalize_until(
    image: &Image,
    unions: &[[u32; 2]],
    options: &Options,
    stop: Stop,
) -> Result<Outcome> {
    with_hasher(image, unions, options, Hasher::random(), stop)
}

pub(crate) fn with_hasher(
    image: &Image,
    unions: &[[u32; 2]],
    options: &Options,
    hasher: Hasher,
    stop: Stop,
) -> Result<Outcome> {
    let Options { schedule, readback, workers } = *options;
    let unions = image.dense_unions(unions)?;
    let is_free = schedule == Schedule::Fastest;
    if is_free {
        let started = Instant::now();
        if let Some(swept) = sweep::sweep(image, &unions, hasher, &workers, stop)? {
            drop(unions);
            let mut round = Round { seconds: started.elapsed().as_secs_f32(), ..Round::default() };
            round.absorb(swept.counts);
            let outcome = Outcome::new(image, vec![round], true, swept.tally);
            return outcome.read(image, readback, || Ok(swept.quotient()), &workers);
        }
    }
    if is_free && scans::may_pay(image, &unions, &workers) {
        let mut rounds = Vec::new();
        if let Some(scanned) = scans::scan(image, &unions, hasher, &workers, &mut rounds, stop)? {
            drop(unions);
            let outcome = Outcome::new(image, rounds, true, scanned.tally);
            return outcome.read(image, readback, || scanned.quotient(&workers), &workers);
        }
    }
    let limit = match schedule {
        Schedule::Synchronous { max_rounds: Some(limit) } => limit,
        _ => u64::MAX,
    };
    let mut graph = Resident::start(image, unions, hasher, workers, stop)?;
    graph.run(limit, is_free, stop)?;
    graph.finish(readback)
}
