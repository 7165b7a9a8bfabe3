//! Finds where words and strings end, and whether a text closes all that it opens.

use std::ops::Range;

use memchr::{memchr, memchr2};
use wide::u8x16;

use super::Source;

/// Why a text can't be read.
pub(super) struct Fault {
    pub span: Range<usize>,
    pub message: &'static str,
    /// Whether more text could mend it.
    ends_early: bool,
}

/// Whether a text leaves no list or string open, so that a prompt need not wait for another line.
pub fn is_complete(text: &str) -> bool {
    find_fault(&Source::new(None, text).text).is_none_or(|fault| !fault.ends_early)
}

/// The first fault in a text's parentheses or strings.
pub(super) fn find_fault(text: &str) -> Option<Fault> {
    let (mut next, mut depth, mut outermost, mut after_string) = (0, 0_isize, 0, 0);
    while next < text.len() {
        let (start, mut marks) = (next, marks(&text.as_bytes()[next..]));
        next += 64;
        while marks != 0 {
            let at = start + marks.trailing_zeros() as usize;
            marks &= marks - 1;
            let byte = text.as_bytes()[at];
            // Which of the two parentheses it is, is too irregular for a branch.
            if matches!(byte, b'(' | b')') {
                outermost = if depth == 0 { at } else { outermost };
                depth += if byte == b'(' { 1 } else { -1 };
                if depth < 0 {
                    let message = "this `)` closes nothing";
                    return Some(Fault { span: at..at + 1, message, ends_early: false });
                }
            } else if byte == b';' {
                (next, marks) = (end_of_line(text, at), 0);
            } else if at == after_string || text[..at].ends_with(ends_word) {
                match end_of_string(text, at) {
                    Ok(end) => (next, after_string, marks) = (end, end, 0),
                    Err(fault) => return Some(fault),
                }
            }
        }
    }
    let span = outermost..outermost + 1;
    (depth > 0).then_some(Fault { span, message: "this `(` is never closed", ends_early: true })
}

/// A bit for each parenthesis, quote and semicolon among the first 64 bytes.
fn marks(bytes: &[u8]) -> u64 {
    let block: [u8; 64] = bytes
        .first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|place| bytes.get(place).copied().unwrap_or(b' ')));
    block.as_chunks().0.iter().rev().fold(0, |marks, &lanes| {
        let is = |byte| u8x16::from(lanes).simd_eq(u8x16::splat(byte));
        marks << 16 | u64::from((is(b'(') | is(b')') | is(b'"') | is(b';')).to_bitmask())
    })
}

pub(super) fn end_of_line(text: &str, at: usize) -> usize {
    memchr(b'\n', &text.as_bytes()[at..]).map_or(text.len(), |length| at + length)
}

/// Where the string whose quote is at `start` ends, after its other quote.
pub(super) fn end_of_string(text: &str, start: usize) -> Result<usize, Fault> {
    let mut at = start + 1;
    while let Some(length) = memchr2(b'"', b'\\', &text.as_bytes()[at..]) {
        at += length + 1;
        match text[at..].chars().next() {
            _ if text.as_bytes()[at - 1] == b'"' => return Ok(at),
            Some('n' | 't' | '\\' | '"') => at += 1,
            Some(other) => {
                let message = r#"a string's only escapes are \n, \t, \" and \\"#;
                return Err(Fault {
                    span: at - 1..at + other.len_utf8(),
                    message,
                    ends_early: false,
                });
            }
            None => break,
        }
    }
    Err(Fault { span: start..start + 1, message: "this string is never closed", ends_early: true })
}

/// A byte-order mark counts as a space, since files that were joined have one in the middle.
fn ends_word(character: char) -> bool {
    character.is_whitespace() || matches!(character, '(' | ')' | ';' | '\u{feff}')
}

#[inline]
pub(super) fn end_of_word(text: &str, mut at: usize) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    loop {
        // Eight bytes at a time, up to the first that may end a word: one before `*`, a `;`, or
        // one that isn't ASCII. A borrow spoils only the bytes after the first that is found.
        while let Some(bytes) = text.as_bytes()[at..].first_chunk() {
            let bytes = u64::from_le_bytes(*bytes);
            let low = bytes.wrapping_sub(ONES * u64::from(b'*'));
            let semicolons = (bytes ^ (ONES * u64::from(b';'))).wrapping_sub(ONES);
            let found = (low | semicolons | bytes) & (ONES << 7);
            at += found.trailing_zeros() as usize / 8;
            if found != 0 {
                break;
            }
        }
        if let Some(b' ' | b'\n' | b'(' | b')') = text.as_bytes().get(at) {
            return at;
        }
        match text[at..].chars().next() {
            Some(character) if !ends_word(character) => at += character.len_utf8(),
            _ => return at,
        }
    }
}
