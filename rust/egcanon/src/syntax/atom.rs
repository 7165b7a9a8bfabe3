//! Reads one atom.

use std::borrow::Cow;

use super::{SyntaxError, Token};

/// What an atom means.
#[derive(Clone, Debug, PartialEq)]
pub enum Atom<'a> {
    /// `?name`, without the question mark.
    Var(&'a str),
    /// An optional sign and decimal digits.
    Int(i64),
    /// The sign and digits of an integer that doesn't fit [`Atom::Int`].
    BigInt(&'a str),
    /// A finite number with a point or an exponent.
    Float(f64),
    /// Any other atom, or a quoted one, with JSON's escapes decoded.
    Symbol(Cow<'a, str>),
}

/// The atom at `offset`, where there is neither a space nor a parenthesis.
#[inline]
pub(super) fn read(source: &str, offset: usize) -> Result<Token<'_>, SyntaxError> {
    let rest = &source[offset..];
    let (atom, length) = if rest.starts_with('"') {
        let (string, length) =
            quoted(rest).map_err(|(at, cause)| SyntaxError::at(source, offset + at, cause))?;
        (Atom::Symbol(string), length)
    } else {
        let length = rest.find(ends_atom).unwrap_or(rest.len());
        (bare(&rest[..length]), length)
    };
    Ok(Token { atom, arity: 0, text: &rest[..length], offset })
}

fn ends_atom(c: char) -> bool {
    c == '(' || c == ')' || c.is_whitespace()
}

fn bare(text: &str) -> Atom<'_> {
    if let Some(name) = text.strip_prefix('?').filter(|name| !name.is_empty()) {
        return Atom::Var(name);
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        if unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
            return text.parse().map_or(Atom::BigInt(text), Atom::Int);
        }
        if let Some(value) = text.parse().ok().filter(|value: &f64| value.is_finite()) {
            return Atom::Float(value);
        }
    }
    Atom::Symbol(text.into())
}

/// The string that `text` starts with and its length as written, or an offset and a cause.
fn quoted(text: &str) -> Result<(Cow<'_, str>, usize), (usize, &'static str)> {
    let mut string = Cow::Borrowed("");
    let mut at = 1;
    loop {
        let plain = text[at..].find(['"', '\\']).ok_or((0, "this quote is never closed"))?;
        string += &text[at..at + plain];
        at += plain;
        if let Some(after) = text[at..].strip_prefix('"') {
            if after.starts_with(|c| !ends_atom(c)) {
                return Err((at + 1, "expected a space after the closing quote"));
            }
            return Ok((string, at + 1));
        }
        let (character, length) = escape(&text[at..]).map_err(|cause| (at, cause))?;
        string.to_mut().push(character);
        at += length;
    }
}

/// The character that `text`, which starts with a backslash, spells, and its length as written.
fn escape(text: &str) -> Result<(char, usize), &'static str> {
    let character = match text.as_bytes().get(1) {
        Some(&byte @ (b'"' | b'\\' | b'/')) => byte.into(),
        Some(b'b') => '\u{8}',
        Some(b'f') => '\u{c}',
        Some(b'n') => '\n',
        Some(b'r') => '\r',
        Some(b't') => '\t',
        Some(b'u') => {
            let units = [0, 6].into_iter().map_while(|at| utf16_unit(text.get(at..at + 6)?));
            return match char::decode_utf16(units).next() {
                Some(Ok(character)) => Ok((character, 6 * character.len_utf16())),
                Some(Err(_)) => Err("this is half of a surrogate pair"),
                None => Err("`\\u` needs four hexadecimal digits"),
            };
        }
        _ => return Err("unknown escape; a backslash is written `\\\\`"),
    };
    Ok((character, 2))
}

fn utf16_unit(escape: &str) -> Option<u16> {
    let mut digits = escape.strip_prefix("\\u")?.chars();
    digits.try_fold(0, |unit, digit| Some(unit << 4 | digit.to_digit(16)? as u16))
}
