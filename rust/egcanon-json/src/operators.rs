//! Which nodes have the same operator.

use egcanon::{Error, Stop, Value, memory};

use crate::piece::Piece;
use crate::table::{Interner, Table};
use crate::{NONE, Strings, UNKNOWN_OP, poll};

/// What a node itself says about its operator.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct OperatorLabel {
    text: u32,
    /// Set where the writer found that text and type don't identify the operator.
    number: u32,
    commutative: bool,
    /// The text stands for itself, even if it reads as a number.
    is_string: bool,
}

/// Every row's label. Few rows have more than a text, so the rest is kept for those alone.
#[derive(Default)]
pub(crate) struct OperatorLabels {
    texts: Interner,
    text_of_row: Vec<u32>,
    extras: Vec<(usize, u32, bool, bool)>,
}

impl OperatorLabels {
    pub fn append(&mut self, piece: &Piece) -> Result<(), Error> {
        for (row, node) in (self.text_of_row.len()..).zip(&piece.nodes) {
            if node.operator_number != NONE || node.commutative || node.is_string {
                let extra = (row, node.operator_number, node.commutative, node.is_string);
                memory::push(&mut self.extras, extra)?;
            }
        }
        self.texts.intern_all(&piece.op_texts, &mut self.text_of_row)
    }

    fn iter(&self) -> impl Iterator<Item = OperatorLabel> {
        let mut extras = self.extras.iter().copied().peekable();
        self.text_of_row.iter().enumerate().map(move |(row, &text)| {
            let extra = extras.next_if(|extra| extra.0 == row);
            let (_, number, commutative, is_string) = extra.unwrap_or((row, NONE, false, false));
            OperatorLabel { text, number, commutative, is_string }
        })
    }
}

/// Operators, numbered in order of first appearance.
pub(crate) struct Operators {
    pub of_row: Vec<u32>,
    pub commutative: Vec<u32>,
    pub names: Strings,
    pub is_spelling: Vec<bool>,
}

impl Operators {
    fn with_capacity(rows: usize) -> Result<Self, Error> {
        let of_row = memory::with_capacity(rows)?;
        Ok(Self {
            of_row,
            commutative: Vec::new(),
            names: Strings::default(),
            is_spelling: Vec::new(),
        })
    }

    fn add(&mut self, name: &str, commutative: bool, is_spelling: bool) -> Result<u32, Error> {
        let op = self.names.len() as u32;
        if commutative {
            memory::push(&mut self.commutative, op)?;
        }
        self.names.push(name)?;
        memory::push(&mut self.is_spelling, is_spelling)?;
        Ok(op)
    }

    /// An operator is its text together with its class's type, or else with its number.
    pub fn new(
        op_labels: OperatorLabels,
        type_of_row: impl Fn(usize) -> u32,
        stop: Stop,
    ) -> Result<Self, Error> {
        let texts = &op_labels.texts;
        let unknown = texts.find(UNKNOWN_OP);
        let mut ops = Self::with_capacity(op_labels.text_of_row.len())?;
        let mut keys = Vec::new();
        // Most texts belong to one operator, which then needs no hashing.
        let mut first_of_text = memory::filled(texts.strings.len(), NONE)?;
        let mut others = Table::default();
        for (row, label) in op_labels.iter().enumerate() {
            poll(row, stop)?;
            let numbered = label.number != NONE;
            let key = (label, if numbered { NONE } else { type_of_row(row) });
            let (first, new) = (&mut first_of_text[label.text as usize], keys.len() as u32);
            let op = if Some(label.text) == unknown && !numbered {
                new
            } else if *first == NONE {
                *first = new;
                new
            } else if keys[*first as usize] == key {
                *first
            } else {
                others.find_or_insert(others.hash(key), new, |op| keys[op as usize] == key)?
            };
            if op == new {
                memory::push(&mut keys, key)?;
                let name = texts.strings.get(label.text as usize);
                let is_spelling = !label.is_string && Value::from_spelling(name).is_some();
                ops.add(name, label.commutative, is_spelling)?;
            }
            ops.of_row.push(op);
        }
        Ok(ops)
    }

    /// The operators of `image`, numbered afresh, with one of its own for each `chosen` row.
    pub fn separated(
        image: &egcanon::Image,
        (names, is_spelling): (&Strings, &[bool]),
        chosen: &[bool],
    ) -> Result<Self, Error> {
        let mut ops = Self::with_capacity(chosen.len())?;
        let mut renumbered = memory::filled(names.len(), NONE)?;
        for (&old, &is_chosen) in image.ops().iter().zip(chosen) {
            let mut own = NONE;
            let op = if is_chosen { &mut own } else { &mut renumbered[old as usize] };
            if *op == NONE {
                let name = names.get(old as usize);
                *op = ops.add(name, image.is_commutative(old), is_spelling[old as usize])?;
            }
            ops.of_row.push(*op);
        }
        Ok(ops)
    }
}
