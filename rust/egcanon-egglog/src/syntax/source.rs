//! A program's text, and places in it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::error::{Error, Location};

/// How many characters an error shows before its place, and from its place on.
const SHOWN_BEFORE: usize = 50;
const SHOWN_AFTER: usize = 70;

/// A text, and the name of its file.
pub(crate) struct Source {
    pub file: Option<String>,
    pub text: String,
    /// Where its line feeds are, once an error or a report has asked.
    line_ends: OnceLock<Vec<usize>>,
}

impl Source {
    /// Drops a byte-order mark, and ends every line with a line feed alone.
    pub fn new(file: Option<&str>, text: &str) -> Self {
        Self { file: file.map(str::to_owned), text: clean(text), line_ends: OnceLock::new() }
    }

    pub fn line_of(&self, position: usize) -> usize {
        let find = || memchr::memchr_iter(b'\n', self.text.as_bytes()).collect();
        1 + self.line_ends.get_or_init(find).partition_point(|&end| end < position)
    }

    pub fn locate(&self, span: Range<usize>) -> Location {
        let (before, after) = self.text.split_at(span.start);
        let before = before.rsplit('\n').next().unwrap_or_default();
        let after = after.lines().next().unwrap_or_default();
        let (line, indent) = (self.line_of(span.start), before.chars().count());

        let skipped = indent.saturating_sub(SHOWN_BEFORE);
        let mut shown = String::from(if skipped > 0 { "..." } else { "" });
        let margin = " ".repeat(shown.len() + indent - skipped);
        let characters = before.chars().skip(skipped).chain(after.chars().take(SHOWN_AFTER));
        shown.extend(characters.map(|c| if c.is_control() { ' ' } else { c }));
        if after.chars().nth(SHOWN_AFTER).is_some() {
            shown.push_str("...");
        }
        let marked = after[..span.len().min(after.len())].chars().take(SHOWN_AFTER).count();
        let carets = "^".repeat(marked.max(1));
        let gutter = " ".repeat(line.to_string().len());
        let excerpt = format!(" {line} | {shown}\n {gutter} | {margin}{carets}");
        Location { file: self.file.clone(), line, column: indent + 1, excerpt }
    }

    pub fn error(&self, span: Range<usize>, message: impl Into<String>) -> Error {
        Error::input(message).or_at(|| self.locate(span))
    }
}

/// A text as a clean file has it, whatever editor saved it.
fn clean(text: &str) -> String {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if memchr::memchr(b'\r', text.as_bytes()).is_none() {
        text.to_owned()
    } else if text.contains('\n') {
        text.replace("\r\n", "\n")
    } else {
        text.replace('\r', "\n")
    }
}

/// A part of a text, kept for an error or a report that comes long after the text was read.
#[derive(Clone)]
pub(crate) struct Place {
    pub source: Arc<Source>,
    pub span: Range<usize>,
}

impl Place {
    pub fn text(&self) -> &str {
        &self.source.text[self.span.clone()]
    }

    /// The text on one line, cut short after `length` characters.
    pub fn summary(&self, length: usize) -> String {
        let words = self.text().split_whitespace();
        let mut characters = words.flat_map(|word| " ".chars().chain(word.chars())).skip(1);
        let summary: String = characters.by_ref().take(length).collect();
        if characters.next().is_some() { summary + "..." } else { summary }
    }

    pub fn blame(&self, error: Error) -> Error {
        error.or_at(|| self.source.locate(self.span.clone()))
    }
}
