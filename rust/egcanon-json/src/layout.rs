//! The keys of a node.
//!
//! An exporter lays every node out alike. So the text that last led from one field's value to the
//! next is remembered, and one comparison usually stands in for a comma, spaces, a key and a colon.

use crate::fault::Scanned;
use crate::scanner::{Scanner, Span};
use crate::{COMMUTATIVE_KEY, INFINITE_KEY, OPERATOR_KEY, STRING_KEY};

#[derive(Clone, Copy)]
pub(crate) enum Field {
    Op,
    Eclass,
    Children,
    Cost,
    Subsumed,
    Operator,
    Commutative,
    Infinite,
    String,
}

const FIELDS: [(Field, &str); 9] = [
    (Field::Op, "op"),
    (Field::Eclass, "eclass"),
    (Field::Children, "children"),
    (Field::Cost, "cost"),
    (Field::Subsumed, "subsumed"),
    (Field::Operator, OPERATOR_KEY),
    (Field::Commutative, COMMUTATIVE_KEY),
    (Field::Infinite, INFINITE_KEY),
    (Field::String, STRING_KEY),
];

impl Field {
    pub fn key(self) -> &'static str {
        FIELDS[self as usize].1
    }
}

/// For each field, and for the start of a node: the text that last followed it, and where that led.
#[derive(Default)]
pub(crate) struct Layout<'a>([Option<(Span<'a>, Option<Field>)>; FIELDS.len() + 1]);

impl<'a> Layout<'a> {
    /// Moves on to the next known field's value, or past the end of the node.
    #[inline]
    pub fn next_field(
        &mut self,
        scanner: &mut Scanner<'a>,
        previous: Option<Field>,
    ) -> Scanned<Option<Field>> {
        let memo = &mut self.0[previous.map_or(FIELDS.len(), |field| field as usize)];
        if let Some((span, field)) = *memo
            && scanner.eat_span(span)
        {
            return Ok(field);
        }
        let (after, field) = scan_to_field(*scanner, previous.is_none())?;
        *memo = Some((after.since(scanner), field));
        *scanner = after;
        Ok(field)
    }
}

#[inline(never)]
fn scan_to_field(mut scanner: Scanner, is_first: bool) -> Scanned<(Scanner, Option<Field>)> {
    let mut more = match is_first {
        true => scanner.open(*b"{}", "an object with \"op\" and \"eclass\"")?,
        false => scanner.has_more(b'}')?,
    };
    while more {
        let key = scanner.key()?;
        if let Some(&(field, _)) = FIELDS.iter().find(|(_, known)| *known == key) {
            scanner.peek();
            return Ok((scanner, Some(field)));
        }
        scanner.skip_value()?;
        more = scanner.has_more(b'}')?;
    }
    Ok((scanner, None))
}
