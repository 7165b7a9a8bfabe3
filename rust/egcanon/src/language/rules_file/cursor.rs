//! Moves through the lines, words and terms of a rules file.

use std::fmt::Display;

use crate::Result;
use crate::language::atom::{self, abridged};
use crate::language::parse::{Context, Parsed, error_at, parse_from};

pub(super) const KEYWORDS: [&str; 6] =
    ["rule", "term", "iterations", "commutative", "fold", "cost"];
/// Stands for each byte that isn't UTF-8, which only a comment may hold.
pub(super) const NOT_TEXT: char = '\0';

/// The text with `\n` after each line, and without the byte-order marks of files that were joined.
pub(super) fn with_plain_lines(bytes: &[u8]) -> String {
    let mut text = String::from('\n');
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| NOT_TEXT));
    }
    text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n").split_off(1) + "\n"
}

/// A term, and where it starts.
pub(super) type Placed = (Parsed, usize);

/// A place in text that ends with `\n`. Between steps, it is past any spaces of its line.
#[derive(Clone, Copy, Default)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    /// In bytes, as all places are.
    pub at: usize,
    /// Its line's number, start and `\n`.
    line: usize,
    line_start: usize,
    pub line_end: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let line_end = text.find('\n').unwrap_or(0);
        let mut cursor = Self { text, at: 0, line: 1, line_start: 0, line_end };
        cursor.move_to(0);
        cursor
    }

    /// The line and the column, counted from 1.
    pub fn place(&self) -> (usize, usize) {
        (self.line, self.text[self.line_start..self.at].chars().count() + 1)
    }

    pub fn skip(&mut self, bytes: usize) {
        self.move_to(self.at + bytes);
    }

    /// In a term that ends on its line, `#` is a name like any other.
    pub fn term(&mut self) -> Result<Placed> {
        let start = self.at;
        let parsed = match parse_from(self.rest(), 0, Context::Anywhere) {
            Ok(parsed) => parsed.moved_by(start),
            Err(_) => parse_from(self.text, start, Context::LinesOfRules)?,
        };
        self.move_to(parsed.end);
        Ok((parsed, start))
    }

    /// Moves to the term that must come next, which may be on a later line if no item starts that.
    pub fn go_on_to_term(&mut self) -> Result<()> {
        let (start, line) = (self.at, self.line);
        // Here `#` is a name, unless a comment's words follow it.
        let is_comment = |rest: &str| {
            rest.starts_with(char::is_whitespace)
                && rest.trim_start().starts_with(|c| !"=<#;".contains(c))
        };
        if self.rest().strip_prefix('#').is_some_and(|rest| !is_comment(rest)) {
            return Ok(());
        }
        if !self.skip_to_next_word() || self.line != line && KEYWORDS.contains(&self.word()) {
            return self.fail(start, "expected a term");
        }
        Ok(())
    }

    /// Moves past what `prefix_of` finds at the next word, on this line or a later one.
    pub fn take_next(&mut self, prefix_of: impl Fn(&'a str) -> Option<&'a str>) -> Option<&'a str> {
        let before = *self;
        let found = self.skip_to_next_word().then(|| prefix_of(self.rest())).flatten();
        match found {
            Some(prefix) => self.skip(prefix.len()),
            None => *self = before,
        }
        found
    }

    /// Moves past spaces, comments and line ends. False at the end of the file.
    pub fn skip_to_next_word(&mut self) -> bool {
        while self.is_at_line_end() {
            if self.line_end + 1 == self.text.len() {
                return false;
            }
            self.move_to(self.line_end + 1);
        }
        true
    }

    /// Moves forward to `at`, and past the spaces there.
    fn move_to(&mut self, at: usize) {
        while at > self.line_end {
            self.line_start = self.line_end + 1;
            self.line_end = self.line_start + self.text[self.line_start..].find('\n').unwrap_or(0);
            self.line += 1;
        }
        self.at = self.line_end - self.text[at..self.line_end].trim_start().len();
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..self.line_end]
    }

    pub fn word(&self) -> &'a str {
        self.rest().split(atom::ends_atom).next().unwrap_or_default()
    }

    pub fn is_at_line_end(&self) -> bool {
        self.rest().is_empty() || self.rest().starts_with(['#', ';'])
    }

    pub fn slip<T>(&self, rule: &str) -> Result<T> {
        let word = abridged(self.word());
        self.fail(self.at, format!("{rule}; for the operator `{word}`, write `\"{word}\"`"))
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        self.expected_at(self.at, what)
    }

    pub fn expected_at<T>(&self, at: usize, what: &str) -> Result<T> {
        match self.text[at..].lines().next().and_then(|line| line.split_whitespace().next()) {
            Some(word) => self.fail(at, format!("expected {what}, not `{}`", abridged(word))),
            None => self.fail(at, format!("expected {what}")),
        }
    }

    pub fn fail<T>(&self, at: usize, cause: impl Display) -> Result<T> {
        Err(error_at(self.text, at, cause))
    }
}
