//! A window that slides over the input, so that no file is ever in memory whole.

use std::fmt::Display;

use egcanon::{Error, memory};

use crate::fault::{Fault, Scanned};
use crate::place::Place;
use crate::scanner::Scanner;

/// UTF-8 text, a chunk at a time. A chunk may end anywhere.
pub trait Source {
    /// The next chunk, which is empty only at the end.
    fn next_chunk(&mut self) -> Result<&[u8], Error>;
}

impl Source for std::slice::Chunks<'_, u8> {
    fn next_chunk(&mut self) -> Result<&[u8], Error> {
        Ok(self.next().unwrap_or_default())
    }
}

pub(crate) struct Window<'a> {
    source: &'a mut dyn Source,
    text: String,
    /// Where the unread text starts.
    cursor: usize,
    /// The cursor's place in the file.
    place: Place,
    /// The start of a character that the last chunk cut.
    partial: Vec<u8>,
    end: Option<End>,
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Clean,
    InsideCharacter,
    NotUtf8(u8),
}

impl<'a> Window<'a> {
    pub fn new(source: &'a mut dyn Source) -> Result<Self, Error> {
        let (text, partial) = (String::new(), memory::with_capacity(4)?);
        let mut window =
            Self { source, text, cursor: 0, place: Place::default(), partial, end: None };
        window.extend()?;
        if window.text.starts_with('\u{FEFF}') {
            window.cursor = '\u{FEFF}'.len_utf8();
        }
        Ok(window)
    }

    pub fn unread(&self) -> &str {
        &self.text[self.cursor..]
    }

    /// Where the unread text starts.
    pub fn place(&self) -> Place {
        self.place
    }

    pub fn advance(&mut self, bytes: usize, span: Place) {
        self.cursor += bytes;
        self.place = self.place.then(span);
    }

    /// Runs `parse` on the unread text, again with more if it runs out, and consumes what it read.
    /// So `parse` must have no effect until it has read a closing delimiter.
    pub fn step<T>(
        &mut self,
        mut parse: impl FnMut(&mut Scanner) -> Scanned<T>,
    ) -> Result<T, Error> {
        loop {
            let mut scanner = Scanner::new(self.unread());
            match parse(&mut scanner) {
                Ok(value) => {
                    let (bytes, span) = scanner.consumed();
                    self.advance(bytes, span);
                    return Ok(value);
                }
                Err(fault) => self.recover(fault)?,
            }
        }
    }

    /// Reads more if the text ran out. Any other fault becomes an error with a line and column.
    pub fn recover(&mut self, fault: Fault) -> Result<(), Error> {
        let cause = match (fault, self.end) {
            (Fault::At(place), _) => return Err(self.error(place.0, place.1)),
            (Fault::OutOfMemory, _) => return Err(Error::OutOfMemory),
            (Fault::Truncated, None) => return self.extend(),
            (Fault::Truncated, Some(End::NotUtf8(byte))) => {
                format!("byte {byte:#04x} isn't UTF-8; save the file as UTF-8")
            }
            (Fault::Truncated, _) => "the JSON ends too soon; is the file truncated?".to_owned(),
        };
        Err(self.error(self.unread().len(), cause))
    }

    /// Consumes white space, and says whether any text follows it.
    pub fn has_more(&mut self) -> Result<bool, Error> {
        loop {
            if self.step(|scanner| Ok(scanner.peek().is_some()))? {
                return Ok(true);
            }
            if self.end == Some(End::Clean) {
                return Ok(false);
            }
            self.recover(Fault::Truncated)?;
        }
    }

    /// An error about byte `at` of the unread text.
    pub fn error(&self, at: usize, cause: impl Display) -> Error {
        self.place.after(&self.unread()[..at]).error(cause)
    }

    /// Drops what was read, and at least doubles the rest, so that retries take amortized linear time.
    fn extend(&mut self) -> Result<(), Error> {
        self.text.drain(..std::mem::take(&mut self.cursor));
        let old_len = self.text.len();
        while self.end.is_none() && self.text.len() <= 2 * old_len {
            let chunk = self.source.next_chunk()?;
            self.text.try_reserve(chunk.len() + 4).map_err(|_| Error::OutOfMemory)?;
            self.end = match (chunk, &self.partial[..]) {
                ([], []) => Some(End::Clean),
                ([], _) => Some(End::InsideCharacter),
                _ => append(&mut self.text, &mut self.partial, chunk).err().map(End::NotUtf8),
            };
        }
        Ok(())
    }
}

/// Appends `partial` and `chunk` to `text`, up to any byte that isn't UTF-8, which it returns.
fn append(text: &mut String, partial: &mut Vec<u8>, mut chunk: &[u8]) -> Result<(), u8> {
    while let ([_, ..], Some((&byte, rest))) = (&partial[..], chunk.split_first()) {
        partial.push(byte);
        let cut = append_whole_characters(text, partial)?.len();
        partial.drain(..partial.len() - cut);
        chunk = rest;
    }
    partial.extend(append_whole_characters(text, chunk)?);
    Ok(())
}

/// Returns the bytes of a last character that is cut short.
fn append_whole_characters<'a>(text: &mut String, bytes: &'a [u8]) -> Result<&'a [u8], u8> {
    match str::from_utf8(bytes) {
        Ok(whole) => {
            text.push_str(whole);
            Ok(&[])
        }
        Err(error) => {
            let (valid, rest) = bytes.split_at(error.valid_up_to());
            text.push_str(str::from_utf8(valid).expect("valid up to there"));
            if error.error_len().is_some() { Err(rest[0]) } else { Ok(rest) }
        }
    }
}
