//! JSON's tokens.
//!
//! This replaces serde_json because reading is the slowest step of a run, because every allocation
//! must be able to fail, and because Python writes `Infinity` and `NaN`.
//! Together, the `#[inline(always)]` here are measured to save a tenth of the instructions.

use std::borrow::Cow;
use std::fmt::Display;

use egcanon::Error;

use crate::MAX_NESTING;
use crate::fault::{Fault, Scanned, fault};
use crate::place::Place;
use crate::strings::Quoted;

const ONES: u64 = u64::from_le_bytes([1; 8]);

/// The powers of ten by which an integer of 15 digits divides with one rounding.
const POWERS_OF_TEN: [f64; 15] =
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];

/// A position in a span of JSON.
#[derive(Clone, Copy)]
pub(crate) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    line_breaks: usize,
}

/// Text that has been scanned before.
#[derive(Clone, Copy)]
pub(crate) struct Span<'a> {
    text: &'a str,
    line_breaks: usize,
}

impl Span<'_> {
    #[inline]
    pub fn end(self) -> Place {
        Place::end_of(self.text, self.line_breaks)
    }
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, line_breaks: 0 }
    }

    /// The bytes read so far, and where they end.
    #[inline]
    pub fn consumed(&self) -> (usize, Place) {
        (self.at, self.since(&Self::new(self.text)).end())
    }

    /// Where the next token starts.
    #[inline]
    pub fn position(&mut self) -> usize {
        self.peek();
        self.at
    }

    /// The fault of finding the next token where `wanted` belongs.
    #[cold]
    pub fn expected(self, wanted: impl Display) -> Fault {
        let rest = &self.text[self.at..];
        let word = rest.split([',', '}', ']', '\n', '\r']).next().unwrap_or_default();
        let is_number = word.bytes().all(|byte| b"0123456789+-.eE".contains(&byte));
        let found = match rest.chars().next() {
            Some('{') => "an object".to_owned(),
            Some('[') => "an array".to_owned(),
            Some(first) if word.is_empty() => format!("`{}`", first.escape_debug()),
            // The text may have been cut inside a good token.
            _ if word.len() == rest.len() && (is_number || word.len() < 200) => {
                return Fault::Truncated;
            }
            _ => format!("`{}`", word.chars().take(40).map(visible).collect::<String>()),
        };
        fault(self.at, format_args!("expected {wanted}, found {found}"))
    }

    #[inline]
    fn word(&self) -> Option<u64> {
        self.text.as_bytes().get(self.at..)?.first_chunk().map(|bytes| u64::from_le_bytes(*bytes))
    }

    /// Skips white space and returns the first byte of the next token.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.as_bytes().get(self.at)?;
            if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                return Some(byte);
            }
            self.at += 1;
            self.line_breaks += usize::from(byte == b'\n');
            // Half of a pretty-printed file is indentation.
            if let Some(word) = self.word() {
                self.at += (word ^ (ONES * u64::from(b' '))).trailing_zeros() as usize / 8;
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// Consumes a literal such as `null`, if it comes next.
    #[inline(always)]
    pub fn eat_literal(&mut self, literal: &str) -> bool {
        self.peek();
        let found = self.text.as_bytes()[self.at..].starts_with(literal.as_bytes());
        self.at += if found { literal.len() } else { 0 };
        found
    }

    /// The text read since `earlier`, a copy of this scanner.
    pub fn since(&self, earlier: &Self) -> Span<'a> {
        let line_breaks = self.line_breaks - earlier.line_breaks;
        Span { text: &self.text[earlier.at..self.at], line_breaks }
    }

    /// Consumes `span`, if the very same text comes next.
    #[inline]
    pub fn eat_span(&mut self, span: Span) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(span.text.as_bytes());
        if found {
            self.at += span.text.len();
            self.line_breaks += span.line_breaks;
        }
        found
    }

    /// Consumes an opening bracket, and says whether an item follows. If not, it consumes `close`.
    #[inline]
    pub fn open(&mut self, [open, close]: [u8; 2], wanted: &str) -> Scanned<bool> {
        if !self.eat(open) {
            return Err(self.expected(wanted));
        }
        self.peek().ok_or(Fault::Truncated)?;
        Ok(!self.eat(close))
    }

    /// Consumes the comma or the `close` that follows an item.
    #[inline(always)]
    pub fn has_more(&mut self, close: u8) -> Scanned<bool> {
        if self.eat(b',') {
            Ok(true)
        } else if self.eat(close) {
            Ok(false)
        } else {
            Err(self.expected(format_args!("`,` or `{}`", char::from(close))))
        }
    }

    #[inline(always)]
    pub fn key(&mut self) -> Scanned<Cow<'a, str>> {
        let key = self.string("a key in double quotes")?;
        if self.eat(b':') { Ok(key) } else { Err(self.expected("`:`")) }
    }

    #[inline(always)]
    pub fn string(&mut self, wanted: &str) -> Scanned<Cow<'a, str>> {
        if !self.eat(b'"') {
            return Err(self.expected(wanted));
        }
        let plain = self.plain_run();
        if self.text.as_bytes().get(self.at) == Some(&b'"') {
            self.at += 1;
            return Ok(Cow::Borrowed(plain));
        }
        self.unescape(plain).map(Cow::Owned)
    }

    /// Consumes text up to a quote, a backslash or a control character, eight bytes at a time.
    #[inline(always)]
    fn plain_run(&mut self) -> &'a str {
        let below = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word;
        let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let start = self.at;
        while let Some(word) = self.word() {
            let stops = (equal(word, b'"') | equal(word, b'\\') | below(word, b' ')) & (ONES << 7);
            if stops != 0 {
                self.at += stops.trailing_zeros() as usize / 8;
                return &self.text[start..self.at];
            }
            self.at += 8;
        }
        self.skip_while(|byte| byte >= b' ' && byte != b'"' && byte != b'\\');
        &self.text[start..self.at]
    }

    #[inline]
    fn skip_while(&mut self, accept: impl Fn(u8) -> bool) -> usize {
        let count =
            self.text.as_bytes()[self.at..].iter().take_while(|&&byte| accept(byte)).count();
        self.at += count;
        count
    }

    /// Reads the rest of a string that starts with `plain`.
    #[cold]
    fn unescape(&mut self, mut plain: &'a str) -> Scanned<String> {
        let mut value = String::new();
        loop {
            value.try_reserve(plain.len() + 4).map_err(|_| Error::OutOfMemory)?;
            value.push_str(plain);
            match self.text.as_bytes().get(self.at) {
                Some(b'"') => {
                    self.at += 1;
                    return Ok(value);
                }
                Some(b'\\') => value.push(self.escape()?),
                Some(_) => {
                    let cause = "a string holds a raw line break or control character";
                    return Err(fault(self.at, cause));
                }
                None => return Err(Fault::Truncated),
            }
            plain = self.plain_run();
        }
    }

    fn escape(&mut self) -> Scanned<char> {
        let value = match *self.text.as_bytes().get(self.at + 1).ok_or(Fault::Truncated)? {
            b'u' => return self.unicode_escape(),
            byte @ (b'"' | b'\\' | b'/') => char::from(byte),
            b'b' => '\x08',
            b'f' => '\x0C',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            _ => return Err(fault(self.at, "a string holds an unknown escape")),
        };
        self.at += 2;
        Ok(value)
    }

    fn unicode_escape(&mut self) -> Scanned<char> {
        let start = self.at;
        let first = self.code_unit()?;
        let paired = first.is_some_and(|unit| (0xD800..0xDC00).contains(&unit));
        let second = if paired { self.code_unit()? } else { None };
        let decoded = char::decode_utf16(first.into_iter().chain(second)).next();
        let cause = "a string holds a \\u escape that is no character";
        decoded.and_then(Result::ok).ok_or_else(|| fault(start, cause))
    }

    /// Consumes `\uXXXX`, if it comes next.
    fn code_unit(&mut self) -> Scanned<Option<u16>> {
        let bytes = self.text.as_bytes().get(self.at..self.at + 6).ok_or(Fault::Truncated)?;
        if !bytes.starts_with(b"\\u") || !bytes[2..].iter().all(u8::is_ascii_hexdigit) {
            return Ok(None);
        }
        self.at += 6;
        Ok(u16::from_str_radix(&self.text[self.at - 4..self.at], 16).ok())
    }

    /// Consumes a number, if one comes next, and says whether it is written as an integer.
    #[inline]
    fn number_text(&mut self) -> Option<(&'a str, bool)> {
        let start = self.position();
        let mut ahead = *self;
        let take = |ahead: &mut Self, any: &[u8]| {
            let found = ahead.text.as_bytes().get(ahead.at).is_some_and(|byte| any.contains(byte));
            ahead.at += usize::from(found);
            found
        };
        let digits = |ahead: &mut Self| ahead.skip_while(|byte| byte.is_ascii_digit()) > 0;
        take(&mut ahead, b"-");
        let mut valid = take(&mut ahead, b"0") || digits(&mut ahead);
        let integer_end = ahead.at;
        if take(&mut ahead, b".") {
            valid &= digits(&mut ahead);
        }
        if take(&mut ahead, b"eE") {
            take(&mut ahead, b"+-");
            valid &= digits(&mut ahead);
        }
        valid.then(|| {
            *self = ahead;
            (&self.text[start..self.at], self.at == integer_end)
        })
    }

    /// Consumes a number, or one of Python's words for a float that isn't finite.
    #[inline]
    pub fn number(&mut self) -> Option<f64> {
        if let Some((text, _)) = self.number_text() {
            return value_of(text);
        }
        [("Infinity", f64::INFINITY), ("-Infinity", f64::NEG_INFINITY), ("NaN", f64::NAN)]
            .into_iter()
            .find_map(|(word, value)| self.eat_literal(word).then_some(value))
    }

    /// Reads a string, or an integer as its digits.
    #[inline(always)]
    pub fn name(&mut self, wanted: &str) -> Scanned<Cow<'a, str>> {
        if self.peek() == Some(b'"') {
            return self.string(wanted);
        }
        let start = *self;
        match self.number_text() {
            Some((digits, true)) => Ok(Cow::Borrowed(digits)),
            _ => Err(start.expected(wanted)),
        }
    }

    #[inline]
    pub fn boolean(&mut self, key: &str) -> Scanned<bool> {
        if self.eat_literal("false") || self.eat_literal("null") {
            Ok(false)
        } else if self.eat_literal("true") {
            Ok(true)
        } else {
            Err(self.expected(format_args!("true or false for {}", Quoted(key))))
        }
    }

    /// Checks and passes over any value, without recursion, and returns its text.
    pub fn skip_value(&mut self) -> Scanned<&'a str> {
        let start = self.position();
        let mut closers = Vec::new();
        loop {
            if closers.last() == Some(&b'}') {
                self.key()?;
            }
            if let Some(open @ (b'{' | b'[')) = self.peek() {
                if closers.len() == MAX_NESTING {
                    let cause =
                        format!("a value nests deeper than the limit, {MAX_NESTING} levels");
                    return Err(fault(self.at, cause));
                }
                self.at += 1;
                let close = if open == b'{' { b'}' } else { b']' };
                if !self.eat(close) {
                    egcanon::memory::push(&mut closers, close)?;
                    continue;
                }
            } else {
                self.skip_scalar()?;
            }
            loop {
                let Some(&close) = closers.last() else { return Ok(&self.text[start..self.at]) };
                if self.has_more(close)? {
                    break;
                }
                closers.pop();
            }
        }
    }

    fn skip_scalar(&mut self) -> Scanned<()> {
        let is_word = ["true", "false", "null"].iter().any(|word| self.eat_literal(word));
        if !is_word && self.number().is_none() {
            self.string("a JSON value")?;
        }
        Ok(())
    }
}

fn visible(character: char) -> char {
    if character.is_control() { char::REPLACEMENT_CHARACTER } else { character }
}

/// The value of a valid JSON number. Short decimals, which most costs are, take a quick exact way.
#[inline]
fn value_of(number: &str) -> Option<f64> {
    let (mut digits, mut decimals) = (0u64, 0);
    for (at, byte) in number.bytes().enumerate() {
        match byte {
            b'0'..=b'9' if at < POWERS_OF_TEN.len() => {
                digits = 10 * digits + u64::from(byte - b'0')
            }
            b'.' => decimals = number.len() - at - 1,
            _ => return number.parse().ok(),
        }
    }
    Some(digits as f64 / POWERS_OF_TEN[decimals])
}
