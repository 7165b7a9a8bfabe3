//! The "nodes" object, which is most of a file, parsed on several threads.
//!
//! The window is cut where a node seems to end, and the pieces are parsed at once. A cut is only a
//! guess, since it may lie inside a string. It is proven when the piece before it ends right there.

use std::ops::Range;

use egcanon::{Error, MAX_CHILD_SLOTS, MAX_ROWS, Stop, Workers, memory};

use crate::Strings;
use crate::fault::Fault;
use crate::operators::Spellings;
use crate::piece::Piece;
use crate::place::{Mark, Place};
use crate::references::References;
use crate::table::Interner;
use crate::window::Window;

const PIECES_PER_WINDOW: usize = 16;
const MIN_PARALLEL_BYTES: usize = 1 << 18;

/// Every node so far. Each part takes pieces in on its own, so that threads can share that work.
pub(crate) struct Nodes {
    pub rows: Rows,
    pub children: References,
    pub classes: Classes,
    pub spellings: Spellings,
}

#[derive(Default)]
pub(crate) struct Rows {
    pub names: Strings,
    pub marks: Vec<Mark>,
    pub child_offsets: Vec<u32>,
    pub costs: Vec<f64>,
    pub subsumed: Vec<bool>,
}

pub(crate) struct Classes {
    pub names: Interner,
    pub of_row: Vec<u32>,
}

/// One window's pieces, and where each proven one starts.
#[derive(Default)]
struct Wave {
    pieces: [Piece; PIECES_PER_WINDOW],
    starts: Vec<Place>,
}

type Absorb<'a> = &'a mut (dyn FnMut(&Piece, Place) -> Result<(), Error> + Send);

enum Task<'a> {
    Absorb(Absorb<'a>, &'a Wave, &'a mut Result<(), Error>),
    Parse(&'a mut Piece, &'a str),
}

impl Task<'_> {
    fn run(self) {
        match self {
            Self::Absorb(absorb, wave, outcome) => {
                let mut proven = wave.pieces.iter().zip(&wave.starts);
                *outcome = proven.try_for_each(|(piece, &start)| absorb(piece, start));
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
            classes: Classes { names: Interner::new()?, of_row: Vec::new() },
            spellings: Spellings::new()?,
        })
    }

    pub fn parse(
        &mut self,
        window: &mut Window,
        workers: &Workers,
        stop: Stop,
    ) -> Result<(), Error> {
        let mut more = window.step(|scanner| scanner.open(*b"{}", "an object of nodes by id"))?;
        let (mut wave, mut previous) = (Wave::default(), Wave::default());
        let (mut may_guess, mut workers_used) = (true, Workers::new(1));
        while more {
            let text = window.unread();
            if text.len() >= MIN_PARALLEL_BYTES {
                workers_used = *workers;
            }
            let ranges = guess_ranges(text, if may_guess { PIECES_PER_WINDOW } else { 1 })?;
            let texts = ranges.iter().map(|range| &text[range.clone()]);
            self.absorb_while_parsing(&previous, wave.pieces.iter_mut().zip(texts), &workers_used)?;
            match wave.prove(window, &ranges)? {
                Proven::Closed => more = false,
                Proven::WholeWindow => may_guess = true,
                Proven::UpToBadGuess => may_guess = false,
            }
            if stop() {
                return Err(Error::Interrupted);
            }
            std::mem::swap(&mut wave, &mut previous);
        }
        self.absorb_while_parsing(&previous, std::iter::empty(), &workers_used)
    }

    /// Numbering names goes in order, so it runs on one wave while the next is parsed.
    fn absorb_while_parsing<'a>(
        &mut self,
        wave: &Wave,
        next: impl Iterator<Item = (&'a mut Piece, &'a str)>,
        workers: &Workers,
    ) -> Result<(), Error> {
        let mut outcomes = [const { Ok(()) }; 4];
        let parts: [Absorb; 4] = [
            &mut |piece, _| self.classes.absorb(piece),
            &mut |piece, start| self.rows.absorb(piece, start),
            &mut |piece, _| self.spellings.absorb(piece),
            &mut |piece, _| self.children.append(&piece.children),
        ];
        let mut tasks = memory::with_capacity(parts.len() + PIECES_PER_WINDOW)?;
        let absorbing = parts.into_iter().zip(&mut outcomes);
        tasks.extend(absorbing.map(|(part, outcome)| Task::Absorb(part, wave, outcome)));
        tasks.extend(next.map(|(piece, text)| Task::Parse(piece, text)));
        workers.each(tasks.into_iter(), Task::run);
        outcomes.into_iter().collect()
    }
}

impl Classes {
    fn absorb(&mut self, piece: &Piece) -> Result<(), Error> {
        memory::reserve(&mut self.of_row, piece.nodes.len())?;
        self.names.intern_all(&piece.class_names, |class| self.of_row.push(class))
    }
}

impl Rows {
    fn absorb(&mut self, piece: &Piece, start: Place) -> Result<(), Error> {
        let (nodes, slots) = (&piece.nodes, self.child_offsets[self.names.len()] as usize);
        if self.names.len() + nodes.len() > MAX_ROWS
            || slots + piece.children.len() > MAX_CHILD_SLOTS
        {
            let cause = format!("past the limit of {MAX_ROWS} nodes or {MAX_CHILD_SLOTS} children");
            return Err(start.error(cause));
        }
        self.names.append(&piece.names)?;
        extend(&mut self.marks, nodes.iter().map(|node| start.then(node.place).mark()))?;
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

enum Proven {
    Closed,
    WholeWindow,
    UpToBadGuess,
}

impl Wave {
    /// Consumes the pieces up to the first cut that isn't between two nodes.
    fn prove(&mut self, window: &mut Window, ranges: &[Range<usize>]) -> Result<Proven, Error> {
        self.starts.clear();
        for (index, (piece, range)) in self.pieces.iter_mut().zip(ranges).enumerate() {
            memory::push(&mut self.starts, window.place())?;
            let (bytes, stretch) = piece.consumed;
            match piece.fault.take() {
                Some(Fault::Truncated) => window.advance(bytes, stretch),
                Some(fault) => window.recover(fault)?,
                None => {
                    window.advance(bytes, stretch);
                    return Ok(Proven::Closed);
                }
            }
            if bytes < range.len() && index + 1 < ranges.len() {
                return Ok(Proven::UpToBadGuess);
            }
        }
        window.recover(Fault::Truncated)?;
        Ok(Proven::WholeWindow)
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
