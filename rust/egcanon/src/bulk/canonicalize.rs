//! From an image and unions to the fixed point, by the route that the options ask for.

use std::borrow::Cow;
use std::time::Instant;

use crate::bulk::sweep::{self, Ending};
use crate::congruence::Counts;
use crate::support::hash::Hasher;
use crate::tuning::MAX_SWEEPS;
use crate::{Image, Outcome, Readback, Resident, Result, Round, Stop, Workers, memory};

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
    let mut unions = image.checked_unions(unions, &workers)?;
    if let Schedule::Synchronous { max_rounds } = schedule {
        let mut graph = Resident::start(image, memory::owned(unions)?, hasher, workers, stop)?;
        graph.run(max_rounds.unwrap_or(u64::MAX), false, stop)?;
        return graph.finish(readback);
    }
    // A route that goes on from a sweep starts with its merges, but drops its rows afresh.
    let (started, mut swept_before) = (Instant::now(), Counts::default());
    for _ in 0..MAX_SWEEPS {
        let Some(swept) = sweep::sweep(image, &unions, hasher, &workers, stop)? else { break };
        swept_before.merges += swept.counts.merges;
        swept_before.examined += swept.counts.examined;
        let ending = swept.ending;
        if ending == Ending::Finished {
            drop(unions);
            let mut round = Round { seconds: started.elapsed().as_secs_f32(), ..Round::default() };
            round.absorb(Counts { pairs: swept.counts.pairs, ..swept_before });
            let outcome = Outcome::new(image, vec![round], true, swept.tally);
            return outcome.read(image, readback, || Ok(swept.quotient(&workers)), &workers);
        }
        unions = Cow::Owned(swept.unions()?);
        if ending == Ending::GaveUp {
            break;
        }
    }
    let seconds = started.elapsed().as_secs_f32();
    let mut graph = Resident::start(image, memory::owned(unions)?, hasher, workers, stop)?;
    graph.run(u64::MAX, true, stop)?;
    let mut outcome = graph.finish(readback)?;
    outcome.rounds[0].absorb(swept_before);
    outcome.rounds[0].seconds += seconds;
    Ok(outcome)
}
