//! Reads terms and patterns: S-expressions, as egg writes them.

use std::fmt::Display;
use std::str::FromStr;

use hashbrown::HashMap;

use super::atom::{self, Atom};
use super::{Pattern, Term, Value, names};
use crate::{Error, memory};

/// An input error that gives the line and the column, in characters, of the byte at `offset`.
#[cold]
pub(super) fn error_at(text: &str, offset: usize, cause: impl Display) -> Error {
    let before = &text[..offset];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let (line, column) =
        (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1);
    Error::Input(format!("line {line}, column {column}: {cause}"))
}

/// By these the buffers are sized, so that most terms need one allocation of each.
const BYTES_PER_NODE: usize = 3;
const MOST_NODES_EXPECTED: usize = 32;

const UNOPENED: &str = "this `)` closes nothing";
const HASH_IN_LINES: &str = "in a term of several lines, start a comment with `;` or `# `, and write a name with `#` in quotes";
const UNCLOSED: &str = "this `(` is never closed";

impl FromStr for Term {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let Parsed { term, end, .. } = parse_from(text, 0, Context::Anywhere)?;
        let rest = skip_blanks(text, end);
        match text.as_bytes().get(rest) {
            None => Ok(term),
            Some(b')') => Err(error_at(text, rest, UNOPENED)),
            Some(_) => Err(error_at(text, rest, "more text follows a whole term")),
        }
    }
}

/// A term in a longer text. Places are in bytes.
#[derive(Default)]
pub(super) struct Parsed {
    pub term: Term,
    /// Where each variable first stands.
    pub variable_places: Vec<usize>,
    pub end: usize,
}

impl Parsed {
    /// With its places in a text that starts `offset` bytes earlier.
    pub fn moved_by(mut self, offset: usize) -> Self {
        self.variable_places.iter_mut().chain([&mut self.end]).for_each(|place| *place += offset);
        self
    }
}

/// Where a term is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Context {
    Anywhere,
    /// Over several lines of a rules file, where `#` starts a comment, and where a missing `)` or
    /// quote must not swallow the items that follow.
    LinesOfRules,
}

/// An operator whose `)` is still to come.
struct Open<'a> {
    atom: Atom<'a>,
    parenthesis: usize,
    atom_place: usize,
    first_child: usize,
}

/// Reads the first term at or after `start`.
pub(super) fn parse_from(text: &str, start: usize, context: Context) -> Result<Parsed, Error> {
    let fail = |at, cause: &'static str| Err(error_at(text, at, cause));
    let read_atom = |at: usize| match atom::read(&text[at..]) {
        Ok((_, length))
            if context == Context::LinesOfRules && text[at..at + length].contains('\n') =>
        {
            Err(error_at(text, at, "this quote is never closed on its line"))
        }
        read => read.map_err(|(within, cause)| error_at(text, at + within, cause)),
    };
    let nodes = (text.len() - start).div_ceil(BYTES_PER_NODE).min(MOST_NODES_EXPECTED);
    let mut parsed = Parsed::default();
    parsed.term.pattern = Pattern::with_capacity(nodes);
    parsed.term.operators.reserve(nodes);
    let mut variables = HashMap::new();
    let (mut open, mut children) = (Vec::<Open>::with_capacity(8), Vec::with_capacity(16));
    let mut at = start;
    loop {
        at = skip_blanks(text, at);
        if let (Context::LinesOfRules, Some(operator)) = (context, open.last()) {
            match text[at..].split(atom::ends_atom).next().unwrap_or_default() {
                word if word.starts_with('#') && word.trim_start_matches('#').is_empty() => {
                    at += text[at..].find('\n').unwrap_or(text.len() - at);
                    continue;
                }
                word if word.starts_with('#') => return fail(at, HASH_IN_LINES),
                "=>" | "==>" | "<=>" | "<==>" => return fail(operator.parenthesis, UNCLOSED),
                "rule" | "term" if text[..at].ends_with('\n') => {
                    return fail(operator.parenthesis, UNCLOSED);
                }
                _ => {}
            }
        }
        let (atom, place, first_child) = match text.as_bytes().get(at) {
            None => match open.last() {
                Some(operator) => return fail(operator.parenthesis, UNCLOSED),
                None => return fail(at, "expected a term"),
            },
            Some(b'(') => {
                let atom_place = skip_blanks(text, at + 1);
                let (atom, length) = match text.as_bytes().get(atom_place) {
                    None => return fail(at, UNCLOSED),
                    Some(b')') => return fail(at, "`()` has no operator"),
                    Some(b'(') => {
                        return fail(atom_place, "an operator must be an atom, not a list");
                    }
                    Some(_) => read_atom(atom_place)?,
                };
                let first_child = children.len();
                memory::push(&mut open, Open { atom, parenthesis: at, atom_place, first_child })?;
                at = atom_place + length;
                continue;
            }
            Some(b')') => {
                let Some(operator) = open.pop() else { return fail(at, UNOPENED) };
                at += 1;
                (operator.atom, operator.atom_place, operator.first_child)
            }
            Some(_) => {
                let (atom, length) = read_atom(at)?;
                if open.is_empty() && matches!(&atom, Atom::Text(text) if looks_like_pattern(text))
                {
                    let shown = atom::abridged(&text[at..at + length]);
                    let cause = format!(
                        "the quotes make this whole pattern one name: leave them out, \
                         or for that name write `({shown})`"
                    );
                    return Err(error_at(text, at, cause));
                }
                at += length;
                (atom, at - length, children.len())
            }
        };
        let (term, operands) = (&mut parsed.term, &children[first_child..]);
        let node = match atom {
            Atom::Number(number) => term.push(number, operands)?,
            Atom::Text(name) => term.push(Value::from(&*name), operands)?,
            Atom::Variable(_) if !operands.is_empty() => {
                return fail(place, "a variable can't be an operator");
            }
            Atom::Variable(name) => {
                let number = *variables.entry(name).or_insert_with(|| {
                    parsed.variable_places.push(place);
                    term.variables.push(names::shared(name));
                    term.variables.len() as u32 - 1
                });
                term.pattern.push_variable(number)?
            }
        };
        if open.is_empty() {
            return Ok(Parsed { end: at, ..parsed });
        }
        children.truncate(first_child);
        memory::push(&mut children, node)?;
    }
}

/// Whether a string that stands alone was more likely meant without its quotes.
pub(super) fn looks_like_pattern(text: &str) -> bool {
    let text = text.trim();
    text.len() > 2 && text.starts_with('(') && text.ends_with(')')
        || text.len() > 1 && text.starts_with('?') && !text.contains(atom::ends_atom)
}

/// The first place from `at` on that is neither a space nor in a comment.
#[inline]
fn skip_blanks(text: &str, at: usize) -> usize {
    // Most terms have single spaces, and little else.
    let at = at + usize::from(text.as_bytes().get(at) == Some(&b' '));
    if text.as_bytes().get(at).is_some_and(|&byte| byte.is_ascii_graphic() && byte != b';') {
        return at;
    }
    let mut rest = text[at..].trim_start();
    while rest.starts_with(';') {
        rest = rest.trim_start_matches(|c| c != '\n' && c != '\r').trim_start();
    }
    text.len() - rest.len()
}
