//! The "nodes" object, which is most of a file, parsed on several threads.
//!
//! The window is cut where a node seems to end, and the pieces are parsed at once. A cut is only a
//! guess, since it may lie inside a string. It is proven when the piece before it ends right there.

use std::ops::Range;

use egcanon::{Error, MAX_CHILD_SLOTS, MAX_ROWS, Stop, Workers, memory};

use crate::Strings;
use crate::fault::{Fault, on_line};
use crate::operators::Spelling;
use crate::piece::Piece;
use crate::references::References;
use crate::table::Interner;
use crate::window::Window;

const PIECES_PER_WINDOW: usize = 16;
const MIN_PARALLEL_BYTES: usize = 1 << 18;

/// Every node so far, in columns.
pub(crate) struct Nodes {
    pub names: Strings,
    pub lines: Vec<u32>,
    pub op_texts: Interner,
    pub spellings: Vec<Spelling>,
    pub classes: Interner,
    pub eclasses: Vec<u32>,
    pub child_offsets: Vec<u32>,
    pub children: References,
    pub costs: Vec<f64>,
    pub subsumed: Vec<bool>,
}

/// One window's pieces, and the line on which each proven one starts.
#[derive(Default)]
struct Wave {
    pieces: [Piece; PIECES_PER_WINDOW],
    first_lines: Vec<u32>,
}

enum Task<'a> {
    Absorb(&'a mut Nodes, &'a Wave, &'a mut Result<(), Error>),
    Parse(&'a mut Piece, &'a str),
}

impl Task<'_> {
    fn run(self) {
        match self {
            Self::Absorb(nodes, wave, outcome) => *outcome = nodes.absorb_wave(wave),
            Self::Parse(piece, text) => piece.parse(text),
        }
    }
}

impl Nodes {
    pub fn new() -> Result<Self, Error> {
        Ok(Self {
            names: Strings::default(),
            lines: Vec::new(),
            op_texts: Interner::new()?,
            spellings: Vec::new(),
            classes: Interner::new()?,
            eclasses: Vec::new(),
            child_offsets: memory::zeroed(1)?,
            children: References::default(),
            costs: Vec::new(),
            subsumed: Vec::new(),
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
        let mut may_guess = true;
        while more {
            let text = window.unread();
            let ranges = guess_ranges(text, if may_guess { PIECES_PER_WINDOW } else { 1 })?;
            // Numbering names is serial, so it runs on the last wave while this one is parsed.
            let mut absorbed = Ok(());
            let mut tasks = memory::with_capacity(1 + ranges.len())?;
            tasks.push(Task::Absorb(self, &previous, &mut absorbed));
            let pieces = wave.pieces.iter_mut().zip(&ranges);
            tasks.extend(pieces.map(|(piece, range)| Task::Parse(piece, &text[range.clone()])));
            let is_large = text.len() >= MIN_PARALLEL_BYTES;
            if is_large { *workers } else { Workers::new(1) }.each(tasks.into_iter(), Task::run);
            absorbed?;
            match wave.prove(window, &ranges)? {
                Proven::Closed => more = false,
                Proven::WholeWindow => may_guess = true,
                Proven::UpToBadGuess => may_guess = false,
            }
            if is_large && stop() {
                return Err(Error::Interrupted);
            }
            std::mem::swap(&mut wave, &mut previous);
        }
        self.absorb_wave(&previous)
    }

    fn absorb_wave(&mut self, wave: &Wave) -> Result<(), Error> {
        let mut proven = wave.pieces.iter().zip(&wave.first_lines);
        proven.try_for_each(|(piece, &first_line)| self.absorb(piece, first_line))
    }

    fn absorb(&mut self, piece: &Piece, first_line: u32) -> Result<(), Error> {
        let (nodes, slots) = (&piece.nodes, self.children.len());
        if self.names.len() + nodes.len() > MAX_ROWS
            || slots + piece.children.len() > MAX_CHILD_SLOTS
        {
            let cause = format!("past the limit of {MAX_ROWS} nodes or {MAX_CHILD_SLOTS} children");
            return Err(on_line(first_line, cause));
        }
        self.names.append(&piece.names)?;
        self.children.append(&piece.children)?;
        let line = |line_breaks: usize| first_line.saturating_add(line_breaks as u32);
        extend(&mut self.lines, nodes.iter().map(|node| line(node.line_breaks)))?;
        extend(&mut self.child_offsets, nodes.iter().map(|n| (slots + n.children_end) as u32))?;
        extend(&mut self.costs, nodes.iter().map(|node| node.cost))?;
        extend(&mut self.subsumed, nodes.iter().map(|node| node.subsumed))?;

        memory::reserve(&mut self.eclasses, nodes.len())?;
        self.classes.intern_all(&piece.class_names, |_, class| self.eclasses.push(class))?;
        memory::reserve(&mut self.spellings, nodes.len())?;
        self.op_texts.intern_all(&piece.op_texts, |at, text| {
            let (number, commutative) = (nodes[at].operator_number, nodes[at].commutative);
            self.spellings.push(Spelling { text, number, commutative });
        })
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
        self.first_lines.clear();
        for (index, (piece, range)) in self.pieces.iter_mut().zip(ranges).enumerate() {
            memory::push(&mut self.first_lines, window.line())?;
            let (bytes, line_breaks) = piece.consumed;
            match piece.fault.take() {
                Some(Fault::Truncated) => window.advance(bytes, line_breaks),
                Some(fault) => window.recover(fault)?,
                None => {
                    window.advance(bytes, line_breaks);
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
