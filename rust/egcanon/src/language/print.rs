//! Prints values and terms so that they read back as themselves.

use std::fmt::{self, Display, Formatter, Write};

use super::atom::{self, Atom};
use super::parse::looks_like_pattern;
use super::{PatternNode, Term, Value};

/// An object prints by its own `Display`, in quotes if that isn't one word. It, a class and an operator's id don't read back.
impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => f.write_str(if *value { "True" } else { "False" }),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write_float(f, *value),
            Self::BigInt(value) => write!(f, "{value}"),
            Self::Fraction(value) => write!(f, "{value}"),
            Self::Text(text) if is_bare_name(text) => f.write_str(text),
            Self::Text(text) => write_quoted(f, text),
            Self::Class(class) => write!(f, "ClassId({})", class.0),
            Self::Operator(op) => write!(f, "OperatorId({})", op.0),
            Self::Object(object) => match object.to_string() {
                text if is_one_word(&text) => f.write_str(&text),
                text => write_quoted(f, &text),
            },
        }
    }
}

/// As Python's `repr` does: the fewest digits that read back, with an exponent only at extremes.
fn write_float(f: &mut Formatter<'_>, value: f64) -> fmt::Result {
    // Rust's `Debug` changes to an exponent at the same sizes, but writes `1e16` and `1e-7`.
    let text = format!("{value:?}");
    match text.split_once('e') {
        Some((digits, exponent)) => {
            let (sign, size) =
                exponent.strip_prefix('-').map_or(('+', exponent), |size| ('-', size));
            write!(f, "{digits}e{sign}{size:0>2}")
        }
        None => f.write_str(if value.is_nan() { "nan" } else { &text }),
    }
}

fn is_bare_name(text: &str) -> bool {
    is_one_word(text) && matches!(atom::bare(text), Ok(Atom::Text(_)))
}

/// `$1` is kept for the shared subterms of a printed extraction.
fn is_one_word(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with(['"', '$'])
        && !text.contains(|c| atom::ends_atom(c) || is_escaped(c))
}

/// Characters that would move a terminal's cursor, end a line or reorder it.
#[doc(hidden)]
pub fn is_escaped(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

pub(super) fn write_quoted(out: &mut impl Write, text: &str) -> fmt::Result {
    out.write_char('"')?;
    for c in text.chars() {
        match c {
            '"' | '\\' => write!(out, "\\{c}")?,
            '\n' => out.write_str("\\n")?,
            '\r' => out.write_str("\\r")?,
            '\t' => out.write_str("\\t")?,
            _ if is_escaped(c) => write!(out, "\\u{:04x}", c as u32)?,
            _ => out.write_char(c)?,
        }
    }
    out.write_char('"')
}

impl Value {
    /// Whether, as a whole term, it would be taken for a pattern that was quoted by mistake.
    pub(crate) fn needs_parentheses(&self) -> bool {
        self.as_text().is_some_and(looks_like_pattern)
    }
}

/// A shared node is written out at each use.
impl Display for Term {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.as_leaf(), self.pattern.len().checked_sub(1)) {
            (Some(leaf), _) if leaf.needs_parentheses() => {
                write!(f, "({leaf})")
            }
            (_, Some(root)) => self.write_node(f, root as u32, &self.operators, |_| None),
            (_, None) => Ok(()),
        }
    }
}

impl Term {
    /// Writes the tree under `root`, with `$k` in place of each node below it that has a number.
    /// `atoms` print in place of the operators.
    pub(crate) fn write_node(
        &self,
        out: &mut impl Write,
        root: u32,
        atoms: &[impl Display],
        number_of: impl Fn(u32) -> Option<u32>,
    ) -> fmt::Result {
        // For each open parenthesis, the children that are still to be written.
        let mut open = Vec::new();
        let mut node = root;
        loop {
            match (self.pattern.node(node as usize), number_of(node).filter(|_| node != root)) {
                (_, Some(number)) => write!(out, "${number}")?,
                (PatternNode::Variable(variable), _) => {
                    write!(out, "?{}", self.variables[variable as usize])?;
                }
                (PatternNode::Row { op, children: [] }, _) => {
                    write!(out, "{}", atoms[op as usize])?;
                }
                (PatternNode::Row { op, children }, _) => {
                    write!(out, "({}", atoms[op as usize])?;
                    open.push(children.iter());
                }
            }
            node = loop {
                let Some(children) = open.last_mut() else { return Ok(()) };
                if let Some(&child) = children.next() {
                    out.write_char(' ')?;
                    break child;
                }
                open.pop();
                out.write_char(')')?;
            };
        }
    }
}
