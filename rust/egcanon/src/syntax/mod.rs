//! Terms and patterns as text: S-expressions, as egg writes them.
//!
//! ```
//! use egcanon::syntax::{Atom, parse};
//!
//! let tokens = parse("(+ ?a 1)")?;
//! let postfix: Vec<_> = tokens.into_iter().map(|token| (token.atom, token.arity)).collect();
//! assert_eq!(postfix, [(Atom::Var("a"), 0), (Atom::Int(1), 0), (Atom::Symbol("+".into()), 2)]);
//! # Ok::<(), egcanon::syntax::SyntaxError>(())
//! ```

mod atom;
#[cfg(test)]
mod tests;

use std::fmt;

pub use atom::Atom;

/// One node of a term.
#[derive(Clone, Debug, PartialEq)]
pub struct Token<'a> {
    /// The operator, or a variable, which has no children.
    pub atom: Atom<'a>,
    /// The number of children: they are the last `arity` whole terms before this token.
    pub arity: u32,
    /// The atom as it was written, with any quotes or question mark.
    pub text: &'a str,
    /// Where `text` starts, in bytes.
    pub offset: usize,
}

/// Why text isn't a term.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SyntaxError {
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    /// What is wrong there.
    pub cause: &'static str,
}

impl SyntaxError {
    #[cold]
    fn at(text: &str, offset: usize, cause: &'static str) -> Self {
        let before = &text[..offset];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = before.matches('\n').count() + 1;
        Self { line, column: before[line_start..].chars().count() + 1, cause }
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}: {}", self.line, self.column, self.cause)
    }
}

impl std::error::Error for SyntaxError {}

impl From<SyntaxError> for crate::Error {
    fn from(error: SyntaxError) -> Self {
        Self::Input(error.to_string())
    }
}

const UNOPENED: &str = "this `)` closes nothing";

/// The nodes of the one term in `text`, in postfix order: children first, and the root last.
pub fn parse(text: &str) -> Result<Vec<Token<'_>>, SyntaxError> {
    let (tokens, end) = parse_prefix(text)?;
    let rest = skip_spaces(text, end);
    match text.as_bytes().get(rest) {
        None => Ok(tokens),
        Some(b')') => Err(SyntaxError::at(text, rest, UNOPENED)),
        Some(_) => Err(SyntaxError::at(text, rest, "more text follows a whole term")),
    }
}

/// Like [`parse`], but stops after the first term, and also returns the offset of its end.
pub fn parse_prefix(text: &str) -> Result<(Vec<Token<'_>>, usize), SyntaxError> {
    let fail = |offset, cause| Err(SyntaxError::at(text, offset, cause));
    // Most rules then take one allocation.
    let mut tokens = Vec::with_capacity((text.len() / 2 + 1).min(32));
    // The operators whose `)` is still to come.
    let mut open: Vec<Token> = Vec::new();
    let mut at = 0;
    loop {
        at = skip_spaces(text, at);
        let whole = match text.as_bytes().get(at) {
            None => {
                let Some(operator) = open.last() else { return fail(at, "expected a term") };
                let parenthesis = text[..operator.offset].trim_end().len() - 1;
                return fail(parenthesis, "this `(` is never closed");
            }
            Some(b'(') => {
                let start = skip_spaces(text, at + 1);
                match text.as_bytes().get(start) {
                    None => return fail(at, "this `(` is never closed"),
                    Some(b')') => return fail(at, "`()` has no operator"),
                    Some(b'(') => return fail(start, "an operator must be an atom, not a list"),
                    Some(_) => {}
                }
                let operator = atom::read(text, start)?;
                at = start + operator.text.len();
                open.push(operator);
                continue;
            }
            Some(b')') => {
                let Some(operator) = open.pop() else { return fail(at, UNOPENED) };
                if operator.arity > 0 && matches!(operator.atom, Atom::Var(_)) {
                    return fail(operator.offset, "a variable can't be an operator");
                }
                at += 1;
                operator
            }
            Some(_) => {
                let leaf = atom::read(text, at)?;
                at += leaf.text.len();
                leaf
            }
        };
        tokens.push(whole);
        let Some(parent) = open.last_mut() else { return Ok((tokens, at)) };
        if parent.arity == u32::MAX {
            return fail(parent.offset, "this operator has too many children");
        }
        parent.arity += 1;
    }
}

fn skip_spaces(text: &str, at: usize) -> usize {
    text.len() - text[at..].trim_start().len()
}
