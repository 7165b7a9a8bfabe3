//! Parses a run of nodes into columns, with no knowledge of the rest of the file.

use egcanon::memory;

use crate::fault::{Fault, Scanned, fault};
use crate::layout::{Field, Layout};
use crate::place::Place;
use crate::references::References;
use crate::scanner::Scanner;
use crate::strings::{Quoted, Strings};
use crate::{COMMUTATIVE_KEY, INFINITE_KEY, NONE, OPERATOR_KEY, STRING_KEY};

pub(crate) const CLASS_ID: &str = "a class id (a string or an integer)";

/// The nodes in one span of text. The buffers are reused from span to span.
#[derive(Default)]
pub(crate) struct Piece {
    pub names: Strings,
    pub op_texts: Strings,
    pub class_names: Strings,
    pub children: References,
    pub nodes: Vec<Node>,
    /// The bytes that the whole nodes take up, and where they end.
    pub consumed: (usize, Place),
    /// Why parsing ended. None means at the brace that closes "nodes".
    pub fault: Option<Fault>,
}

/// A node's fields, apart from its names.
#[derive(Clone, Copy)]
pub(crate) struct Node {
    /// Where its id is, measured from the start of the piece.
    pub place: Place,
    pub children_end: usize,
    pub cost: f64,
    pub operator_number: u32,
    pub commutative: bool,
    pub is_string: bool,
    pub subsumed: bool,
    infinite: bool,
}

/// Tracks which of an object's known keys have been seen. Bit 0 is the first key.
#[derive(Default)]
struct Seen(u16);

impl Seen {
    #[inline]
    fn is_repeat(&mut self, bit: u8) -> bool {
        let repeat = self.has(bit);
        self.0 |= 1 << bit;
        repeat
    }

    fn has(&self, bit: u8) -> bool {
        self.0 & (1 << bit) != 0
    }
}

#[cold]
pub(crate) fn repeated_key(at: usize, key: &str) -> Fault {
    fault(at, format_args!("the key {} appears twice", Quoted(key)))
}

impl Piece {
    /// Parses as many whole nodes as `text` holds. It must start where a node's key may.
    pub fn parse(&mut self, text: &str) {
        self.nodes.clear();
        self.discard_partial_node();
        let (mut scanner, mut layout) = (Scanner::new(text), Layout::default());
        let (mut last_id, mut place, mut last_end) = (scanner, Place::default(), scanner);
        self.fault = loop {
            scanner.peek();
            place = place.then(scanner.since(&last_id).end());
            last_id = scanner;
            let more = match self.member(&mut scanner, &mut layout, place) {
                Ok(more) => more,
                Err(fault) => break Some(fault),
            };
            last_end = scanner;
            if !more {
                break None;
            }
        };
        self.consumed = last_end.consumed();
        self.discard_partial_node();
    }

    fn discard_partial_node(&mut self) {
        for strings in [&mut self.names, &mut self.op_texts, &mut self.class_names] {
            strings.truncate(self.nodes.len());
        }
        self.children.truncate(self.nodes.last().map_or(0, |node| node.children_end));
    }

    /// Reads a node and the comma or brace after it, and says whether that was a comma.
    #[inline]
    fn member<'a>(
        &mut self,
        scanner: &mut Scanner<'a>,
        layout: &mut Layout<'a>,
        place: Place,
    ) -> Scanned<bool> {
        let at = scanner.position();
        let name = scanner.key()?;
        let mut node = Node {
            place,
            children_end: 0,
            cost: 1.0,
            operator_number: NONE,
            commutative: false,
            is_string: false,
            subsumed: false,
            infinite: false,
        };
        self.fields(scanner, layout, at, &mut node).map_err(|fault| in_node(fault, &name))?;
        let more = scanner.has_more(b'}')?;
        if node.infinite {
            node.cost = f64::INFINITY.copysign(node.cost);
        }
        node.children_end = self.children.len();
        self.names.push(&name)?;
        memory::push(&mut self.nodes, node)?;
        Ok(more)
    }

    #[inline]
    fn fields<'a>(
        &mut self,
        scanner: &mut Scanner<'a>,
        layout: &mut Layout<'a>,
        node_at: usize,
        node: &mut Node,
    ) -> Scanned<()> {
        let mut seen = Seen::default();
        let mut previous = None;
        while let Some(field) = layout.next_field(scanner, previous)? {
            if seen.is_repeat(field as u8) {
                scanner.peek().ok_or(Fault::Truncated)?;
                return Err(repeated_key(scanner.position(), field.key()));
            }
            self.field(scanner, field, node)?;
            previous = Some(field);
        }
        for field in [Field::Op, Field::Eclass] {
            if !seen.has(field as u8) {
                return Err(fault(node_at, format_args!("{:?} is missing", field.key())));
            }
        }
        Ok(())
    }

    #[inline]
    fn field(&mut self, scanner: &mut Scanner, field: Field, node: &mut Node) -> Scanned<()> {
        match field {
            Field::Op => self.op_texts.push(&scanner.string("a string for \"op\"")?)?,
            Field::Eclass => self.class_names.push(&scanner.name(CLASS_ID)?)?,
            Field::Children if scanner.eat_literal("null") => {}
            Field::Children => self.child_list(scanner)?,
            Field::Cost => node.cost = cost(scanner)?,
            Field::Subsumed => node.subsumed = scanner.boolean("subsumed")?,
            Field::Operator => node.operator_number = operator_number(scanner)?,
            Field::Commutative => node.commutative = scanner.boolean(COMMUTATIVE_KEY)?,
            Field::String => node.is_string = scanner.boolean(STRING_KEY)?,
            Field::Infinite => node.infinite = scanner.boolean(INFINITE_KEY)?,
        }
        Ok(())
    }

    #[inline]
    fn child_list(&mut self, scanner: &mut Scanner) -> Scanned<()> {
        let mut more = scanner.open(*b"[]", "an array for \"children\"")?;
        while more {
            let names_a_node = scanner.peek() == Some(b'"');
            let name = scanner.name("a child (a node's id, or a class's integer id)")?;
            self.children.push(&name, names_a_node)?;
            more = scanner.has_more(b']')?;
        }
        Ok(())
    }
}

#[cold]
fn in_node(mut fault: Fault, name: &str) -> Fault {
    if let Fault::At(place) = &mut fault {
        place.1 = format!("{} (in node {})", place.1, Quoted(name));
    }
    fault
}

#[inline]
fn cost(scanner: &mut Scanner) -> Scanned<f64> {
    let at = scanner.position();
    match scanner.number() {
        Some(cost) if cost.is_nan() => Err(fault(at, "the cost is NaN")),
        Some(cost) => Ok(cost),
        None if scanner.eat_literal("null") => Ok(f64::INFINITY),
        None => Err(scanner.expected("a number or null for \"cost\"")),
    }
}

fn operator_number(scanner: &mut Scanner) -> Scanned<u32> {
    let at = scanner.position();
    let number = scanner.name("an operator's number")?.parse().ok().filter(|&id| id != NONE);
    let cause = format_args!("{OPERATOR_KEY:?} must be from 0 to 4294967294");
    number.ok_or_else(|| fault(at, cause))
}
