//! An image that stays loaded while synchronous rounds advance it.

use crate::bulk::readback::Quotient;
use crate::bulk::round_log::Recorder;
use crate::congruence::{Buffer, Closure};
use crate::error::{Stop, poll};
use crate::ids::DenseId;
use crate::support::hash::Hasher;
use crate::tuning::{PREFETCH_MIN_ROWS, ROWS_PER_ROUND_BEFORE_PREDICTING, ROWS_PER_TICK};
use crate::{Image, Outcome, Readback, Result, Round, Workers, memory};

/// An image that stays loaded, to be stepped, read, reset and replaced in the same buffers.
///
/// ```
/// use egcanon::{Columns, Image, Readback, Resident, Workers};
///
/// // Two equal leaves, each under the same operator.
/// let columns = Columns {
///     ops: vec![0, 0, 1, 1],
///     child_offsets: vec![0, 0, 0, 1, 2],
///     children: vec![0, 1],
///     ..Columns::default()
/// };
/// let workers = Workers::default();
/// let mut graph = Resident::new(&Image::new(columns, &workers)?, &[], workers)?;
/// graph.advance(Some(1), &mut || false)?;
/// assert!(!graph.converged());
/// graph.advance(None, &mut || false)?;
/// let canonical = graph.read(Readback::Full)?.canonical.unwrap();
/// assert_eq!(canonical.rewrites, [[1, 0], [3, 2]]);
/// # Ok::<(), egcanon::Error>(())
/// ```
pub struct Resident {
    image: Image,
    dense_unions: Vec<[DenseId; 2]>,
    closure: Closure,
    rounds: Vec<Round>,
    workers: Workers,
}

impl Resident {
    /// Loads `image` and applies `unions`.
    pub fn new(image: &Image, unions: &[[u32; 2]], workers: Workers) -> Result<Self> {
        Self::new_until(image, unions, workers, &mut || false)
    }

    /// As [`new`](Self::new), but gives up soon after `stop` returns true.
    pub fn new_until(
        image: &Image,
        unions: &[[u32; 2]],
        workers: Workers,
        stop: Stop,
    ) -> Result<Self> {
        Self::start(
            image,
            bytemuck::cast_vec(image.dense_unions(unions)?),
            Hasher::random(),
            workers,
            stop,
        )
    }

    pub(crate) fn start(
        image: &Image,
        dense_unions: Vec<[DenseId; 2]>,
        hasher: Hasher,
        workers: Workers,
        stop: Stop,
    ) -> Result<Self> {
        let mut closure = Closure::new(hasher);
        closure.load(image, &dense_unions, &workers, stop)?;
        Ok(Self { image: image.clone(), dense_unions, closure, rounds: Vec::new(), workers })
    }

    /// Replaces the image, and says whether it fitted the same buffers. A failure changes nothing.
    pub fn load(&mut self, image: &Image, unions: &[[u32; 2]]) -> Result<bool> {
        let dense_unions = bytemuck::cast_vec(image.dense_unions(unions)?);
        let fitted = self.closure.load(image, &dense_unions, &self.workers, &mut || false)?;
        (self.image, self.dense_unions) = (image.clone(), dense_unions);
        self.rounds.clear();
        Ok(fitted)
    }

    /// Goes back to the start, with the unions applied, in the same buffers.
    pub fn reset(&mut self) -> Result<()> {
        self.closure.load(&self.image, &self.dense_unions, &self.workers, &mut || false)?;
        self.rounds.clear();
        Ok(())
    }

    /// Runs until the fixed point, or for `limit` more rounds. `stop` is asked between rounds,
    /// so an interrupted graph can go on.
    pub fn advance(&mut self, limit: Option<u64>, stop: Stop) -> Result<()> {
        self.run(limit.unwrap_or(u64::MAX), false, stop)
    }

    /// With `joins_small`, a stretch of rounds of a few rows each is recorded as one.
    pub(crate) fn run(&mut self, limit: u64, joins_small: bool, stop: Stop) -> Result<()> {
        if self.converged() {
            return Ok(());
        }
        let mut recorder = Recorder::new(&mut self.rounds);
        let mut last_was_small = false;
        let rows = self.image.num_rows();
        let predict_at = (rows >= self.workers.scaled(PREFETCH_MIN_ROWS))
            .then_some(rows / ROWS_PER_ROUND_BEFORE_PREDICTING);
        for round in 0..limit {
            if predict_at == Some(round as usize) {
                // Without the memory for it, the run is only slower.
                _ = self.closure.predict_cascades(&self.workers);
            }
            recorder.make_room()?;
            recorder.expect(self.closure.num_dirty());
            let counts = self.closure.round(&self.workers);
            let is_small = joins_small && counts.examined < ROWS_PER_TICK && counts.merges > 0;
            let ticked = recorder.record(counts, is_small && last_was_small);
            last_was_small = is_small;
            if counts.merges == 0 {
                break;
            }
            if ticked {
                poll(stop)?;
            }
        }
        Ok(())
    }

    /// Whether a round has proved the fixed point.
    pub fn converged(&self) -> bool {
        self.rounds.last().is_some_and(|round| round.merges == 0)
    }

    /// The rounds since the last reset.
    pub fn rounds(&self) -> &[Round] {
        &self.rounds
    }

    /// The role, address and size of each working buffer.
    pub fn buffers(&self) -> impl Iterator<Item = Buffer> {
        self.closure.buffers().into_iter()
    }

    /// Copies out the current state. It runs no round.
    pub fn read(&self, readback: Readback) -> Result<Outcome> {
        let (rounds, tally) = (memory::copied(&self.rounds)?, self.closure.tally());
        Outcome::new(&self.image, rounds, self.converged(), tally).read(
            &self.image,
            readback,
            || self.quotient(readback),
            &self.workers,
        )
    }

    /// As `read`, but the working buffers are freed before the result's are made.
    pub(crate) fn finish(mut self, readback: Readback) -> Result<Outcome> {
        let (converged, tally) = (self.converged(), self.closure.tally());
        let (image, workers) = (self.image.clone(), self.workers);
        let outcome = Outcome::new(&image, std::mem::take(&mut self.rounds), converged, tally);
        outcome.read(&image, readback, move || self.quotient(readback), &workers)
    }

    fn quotient(&self, readback: Readback) -> Result<Quotient> {
        let representative = self.closure.representatives(
            &self.image.dense()?,
            &self.dense_unions,
            &self.workers,
        )?;
        let needs_rows = readback == Readback::Full;
        let first = if needs_rows { self.closure.first_rows(&self.workers)? } else { Vec::new() };
        Ok(Quotient { representative, first })
    }
}
