//! Lines and columns, for errors.

use std::fmt::Display;

use egcanon::Error;

/// The line breaks in a span of text, and the characters after the last of them.
///
/// Measured from the start of the file, that is a line and a column, both counted from 0.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    line: usize,
    column: usize,
}

/// A `Place` in eight bytes, kept for each node, for errors that are found after the text has gone.
#[derive(Clone, Copy)]
pub(crate) struct CompactPlace([u32; 2]);

impl Place {
    /// The end of `text`, which holds that many line breaks.
    #[inline]
    pub fn end_of(text: &str, line_breaks: usize) -> Self {
        let last_break = if line_breaks == 0 { None } else { text.bytes().rposition(is_break) };
        let last_line = &text[last_break.map_or(0, |at| at + 1)..];
        Self { line: line_breaks, column: last_line.chars().count() }
    }

    /// Where a span of text that starts here ends.
    #[inline]
    pub fn then(self, span: Self) -> Self {
        let start = if span.line == 0 { self.column } else { 0 };
        Self { line: self.line + span.line, column: start + span.column }
    }

    /// Where `text` ends, if it starts here.
    pub fn after(self, text: &str) -> Self {
        self.then(Self::end_of(text, text.bytes().filter(|&byte| is_break(byte)).count()))
    }

    #[inline]
    pub fn compact(self) -> CompactPlace {
        CompactPlace([self.line, self.column].map(|count| count.try_into().unwrap_or(u32::MAX)))
    }

    #[cold]
    pub fn error(self, cause: impl Display) -> Error {
        Error::Input(format!("line {}, column {}: {cause}", self.line + 1, self.column + 1))
    }
}

impl CompactPlace {
    /// Leaves out a place that was too far along to keep, since the cause has a name to look for.
    #[cold]
    pub fn error(self, cause: impl Display) -> Error {
        match self.0 {
            [u32::MAX, _] | [_, u32::MAX] => Error::Input(cause.to_string()),
            [line, column] => Place { line: line as usize, column: column as usize }.error(cause),
        }
    }
}

fn is_break(byte: u8) -> bool {
    byte == b'\n'
}
