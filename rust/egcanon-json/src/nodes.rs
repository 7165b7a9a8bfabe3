//! The "nodes" object, which is most of a file, parsed on several threads.
//!
//! The window is cut where a node seems to end, and the pieces are parsed at once. A cut is only a
//! guess, since it may lie inside a string. It is right if the piece before it ends there.

use std::ops::Range;

use egcanon::{Error, MAX_CHILD_SLOTS, MAX_ROWS, Stop, Workers, memory};

use crate::Strings;
use crate::fault::Fault;
use crate::operators::OperatorLabels;
use crate::piece::Piece;
use crate::place::{CompactPlace, Place};
use crate::references::References;
use crate::table::Interner;
use crate::window::Window;

const PIECES_PER_WINDOW: usize = 16;
const MIN_PARALLEL_BYTES: usize = 1 << 18;

/// Every node so far. Each field appends pieces independently, so threads can share that work.
pub(crate) struct Nodes {
    pub rows: Rows,
    pub children: References,
    pub classes: Classes,
    pub op_labels: OperatorLabels,
}

#[derive(Default)]
pub(crate) struct Rows {
    pub names: Strings,
    pub places: Vec<CompactPlace>,
    pub child_offsets: Vec<u32>,
    pub costs: Vec<f64>,
    pub subsumed: Vec<bool>,
}

#[derive(Default)]
pub(crate) struct Classes {
    pub names: Interner,
    pub of_row: Vec<u32>,
}

/// One window's pieces, and where each verified one starts.
#[derive(Default)]
struct Batch {
    pieces: [Piece; PIECES_PER_WINDOW],
    starts: Vec<Place>,
}

type Append<'a> = &'a mut (dyn FnMut(&Piece, Place) -> Result<(), Error> + Send);

enum Task<'a> {
    Append(Append<'a>, &'a Batch, &'a mut Result<(), Error>),
    Parse(&'a mut Piece, &'a str),
}

impl Task<'_> {
    fn run(self) {
        match self {
            Self::Append(append, batch, outcome) => {
                let mut verified = batch.pieces.iter().zip(&batch.starts);
                *outcome = verified.try_for_each(|(piece, &start)| append(piece, start));
            }
            Self::Parse(piece, text) => piece.parse(text),
        }
    }
}

impl Nodes {
    pub fn new() -> Result<Self, Error> {
        Ok(Self {
            rows: Rows { child_offsets: memory::zeroed(1)?, ..Rows::default() },
            children: References::default(),
            classes: Classes::default(),
            op_labels: OperatorLabels::default(),
        })
    }

    pub fn parse(
        &mut self,
        window: &mut Window,
        workers: &Workers,
        stop: Stop,
    ) -> Result<(), Error> {
        let mut more = window.step(|scanner| scanner.open(*b"{}", "an object of nodes by id"))?;
        let (mut batch, mut previous) = (Batch::default(), Batch::default());
        let (mut may_guess, mut workers_used) = (true, Workers::new(1));
        while more {
            let text = window.unread();
            if text.len() >= MIN_PARALLEL_BYTES {
                workers_used = *workers;
            }
            let ranges = guess_ranges(text, if may_guess { PIECES_PER_WINDOW } else { 1 })?;
            let texts = ranges.iter().map(|range| &text[range.clone()]);
            self.append_while_parsing(
                &previous,
                batch.pieces.iter_mut().zip(texts),
                &workers_used,
            )?;
            match batch.verify_cuts(window, &ranges)? {
                Verified::Closed => more = false,
                Verified::WholeWindow => may_guess = true,
                Verified::UpToBadGuess => may_guess = false,
            }
            if stop() {
                return Err(Error::Interrupted);
            }
            std::mem::swap(&mut batch, &mut previous);
        }
        self.append_while_parsing(&previous, std::iter::empty(), &workers_used)
    }

    /// Numbering names is sequential, so it runs on one batch while the next is parsed.
    fn append_while_parsing<'a>(
        &mut self,
        batch: &Batch,
        next: impl Iterator<Item = (&'a mut Piece, &'a str)>,
        workers: &Workers,
    ) -> Result<(), Error> {
        let mut outcomes = [const { Ok(()) }; 4];
        let parts: [Append; 4] = [
            &mut |piece, _| self.classes.append(piece),
            &mut |piece, start| self.rows.append(piece, start),
            &mut |piece, _| self.op_labels.append(piece),
            &mut |piece, _| self.children.append(&piece.children),
        ];
        let mut tasks = memory::with_capacity(parts.len() + PIECES_PER_WINDOW)?;
        let appending = parts.into_iter().zip(&mut outcomes);
        tasks.extend(appending.map(|(part, outcome)| Task::Append(part, batch, outcome)));
        tasks.extend(next.map(|(piece, text)| Task::Parse(piece, text)));
        workers.each(tasks.into_iter(), Task::run);
        outcomes.into_iter().collect()
    }
}

impl Classes {
    fn append(&mut self, piece: &Piece) -> Result<(), Error> {
        self.names.intern_all(&piece.class_names, &mut self.of_row)
    }
}

impl Rows {
    fn append(&mut self, piece: &Piece, start: Place) -> Result<(), Error> {
        let (nodes, slots) = (&piece.nodes, self.child_offsets[self.names.len()] as usize);
        if self.names.len() + nodes.len() > MAX_ROWS
            || slots + piece.children.len() > MAX_CHILD_SLOTS
        {
            let cause = format!("past the limit of {MAX_ROWS} nodes or {MAX_CHILD_SLOTS} children");
            return Err(start.error(cause));
        }
        self.names.append(&piece.names)?;
        extend(&mut self.places, nodes.iter().map(|node| start.then(node.place).compact()))?;
        extend(&mut self.child_offsets, nodes.iter().map(|n| (slots + n.children_end) as u32))?;
        extend(&mut self.costs, nodes.iter().map(|node| node.cost))?;
        extend(&mut self.subsumed, nodes.iter().map(|node| node.subsumed))
    }
}

fn extend<T>(column: &mut Vec<T>, items: impl ExactSizeIterator<Item = T>) -> Result<(), Error> {
    memory::reserve(column, items.len())?;
    column.extend(items);
    Ok(())
}

enum Verified {
    Closed,
    WholeWindow,
    UpToBadGuess,
}

impl Batch {
    /// Consumes the pieces up to the first cut that isn't between two nodes.
    fn verify_cuts(
        &mut self,
        window: &mut Window,
        ranges: &[Range<usize>],
    ) -> Result<Verified, Error> {
        self.starts.clear();
        for (index, (piece, range)) in self.pieces.iter_mut().zip(ranges).enumerate() {
            memory::push(&mut self.starts, window.place())?;
            let (bytes, span) = piece.consumed;
            match piece.fault.take() {
                Some(Fault::Truncated) => window.advance(bytes, span),
                Some(fault) => window.recover(fault)?,
                None => {
                    window.advance(bytes, span);
                    return Ok(Verified::Closed);
                }
            }
            if bytes < range.len() && index + 1 < ranges.len() {
                return Ok(Verified::UpToBadGuess);
            }
        }
        window.recover(Fault::Truncated)?;
        Ok(Verified::WholeWindow)
    }
}

/// Cuts `text` into at most `count` ranges, each but the last ending in `},`.
fn guess_ranges(text: &str, count: usize) -> Result<Vec<Range<usize>>, Error> {
    let (mut ranges, mut start) = (memory::with_capacity(count)?, 0);
    for piece in 1..count {
        let from = start.max(text.len() / count * piece);
        let Some(offset) = text.as_bytes()[from..].windows(2).position(|pair| pair == b"},") else {
            break;
        };
        ranges.push(start..from + offset + 2);
        start = from + offset + 2;
    }
    ranges.push(start..text.len());
    Ok(ranges)
}
