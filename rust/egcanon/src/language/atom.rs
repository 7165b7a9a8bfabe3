//! Reads one atom: a variable, a number, a name or a string in quotes.

use std::borrow::Cow;

use num_traits::Zero;

use super::{BigInt, BigRational, MAX_DIGITS, Value};

/// What an atom means.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Atom<'a> {
    /// `?name`, without the question mark.
    Variable(&'a str),
    Number(Value),
    /// A name, or a string in quotes with JSON's escapes decoded.
    Text(Cow<'a, str>),
}

/// Where an atom is wrong, in bytes from its start, and why.
pub(super) type Fault = (usize, Cow<'static, str>);

/// The atom that `text` starts with, and its length as written.
#[inline]
pub(super) fn read(text: &str) -> Result<(Atom<'_>, usize), Fault> {
    if text.starts_with('"') {
        let (string, length) = quoted(text).map_err(|(at, cause)| (at, cause.into()))?;
        return Ok((Atom::Text(string), length));
    }
    let word = &text[..text.find(ends_atom).unwrap_or(text.len())];
    bare(word).map(|atom| (atom, word.len())).map_err(|cause| {
        let shown = abridged(word);
        (0, format!("`{shown}` {cause}; for a name, write it in quotes, as `\"{shown}\"`").into())
    })
}

impl Value {
    /// What the text of an operator in a graph file stands for, unless that is the text itself:
    /// a number, a bool, or the string between its quotes.
    ///
    /// ```
    /// use egcanon::Value;
    ///
    /// assert_eq!(Value::from_spelling("2"), Some(Value::Int(2)));
    /// assert_eq!(Value::from_spelling(r#""2""#), Some("2".into()));
    /// assert_eq!(Value::from_spelling("Vec<i64, 2>"), None);
    /// ```
    pub fn from_spelling(text: &str) -> Option<Self> {
        if !text.starts_with('"') {
            return number(text).ok()?;
        }
        let (string, length) = quoted(text).ok()?;
        (length == text.len()).then(|| (*string).into())
    }
}

pub(super) fn ends_atom(c: char) -> bool {
    matches!(c, '(' | ')' | ';') || c.is_whitespace()
}

/// The start of `text`, fit to stand in a message.
pub(super) fn abridged(text: &str) -> String {
    const LONGEST: usize = 40;
    let visible = |c: char| match c as u32 {
        code if c.is_control() => format!("\\x{code:02x}"),
        // Such as a zero-width space, which Rust also escapes.
        code if c.escape_debug().len() > 2 => format!("\\u{code:04x}"),
        _ => c.into(),
    };
    let mut shown: String = text.chars().take(LONGEST).map(visible).collect();
    shown.extend(text.chars().nth(LONGEST).map(|_| '…'));
    shown
}

/// An atom without quotes. The error completes a sentence about it.
pub(super) fn bare(word: &str) -> Result<Atom<'_>, &'static str> {
    let variable = word.strip_prefix('?').filter(|name| !name.is_empty());
    let has_dots = |name: &str| name.ends_with("...") || name.ends_with('…');
    if variable.is_some_and(has_dots) || word == "..." || word.starts_with("...?") {
        return Err("can't stand for several children: write a rule for each number of them");
    }
    if word.len() > 1 && word.ends_with(',') {
        return Err("ends with a comma, but only spaces go between items");
    }
    if word.strip_prefix('\u{2212}').is_some_and(|size| matches!(number(size), Ok(Some(_)))) {
        return Err("starts with a typographic minus sign, where a number needs `-`");
    }
    Ok(match variable {
        Some(name) => Atom::Variable(name),
        None => number(word)?.map_or(Atom::Text(word.into()), Atom::Number),
    })
}

/// The number or bool that `word` spells, if any.
pub(super) fn number(word: &str) -> Result<Option<Value>, &'static str> {
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return Ok(match word {
            "True" => Some(true.into()),
            "False" => Some(false.into()),
            "inf" => Some(f64::INFINITY.into()),
            "-inf" => Some(f64::NEG_INFINITY.into()),
            "nan" => Some(f64::NAN.into()),
            _ => None,
        });
    }
    if is_digits(unsigned) {
        return word.parse().map(Value::Int).or_else(|_| integer(word).map(Value::from)).map(Some);
    }
    if let Some((over, under)) = unsigned.split_once('/')
        && is_digits(over)
        && is_digits(under)
    {
        let (over, under) = (integer(&word[..word.len() - under.len() - 1])?, integer(under)?);
        if under.is_zero() {
            return Err("has a denominator of zero");
        }
        return Ok(Some(BigRational::new(over, under).into()));
    }
    let Ok(float) = word.parse::<f64>() else { return Ok(None) };
    let mut digits = unsigned.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    if float.is_infinite() {
        Err("is too large for a float: write an integer, or `inf`")
    } else if float == 0.0 && digits.any(|byte| matches!(byte, b'1'..=b'9')) {
        Err("is too small for a float: write a fraction, or `0.0`")
    } else {
        Ok(Some(float.into()))
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn integer(signed_digits: &str) -> Result<BigInt, &'static str> {
    const TOO_LONG: &str = "exceeds the limit of 4300 digits";
    if signed_digits.trim_start_matches(['+', '-']).len() > MAX_DIGITS {
        return Err(TOO_LONG);
    }
    signed_digits.parse().map_err(|_| TOO_LONG)
}

/// The string that `text` starts with and its length as written, or an offset and a cause.
pub(super) fn quoted(text: &str) -> Result<(Cow<'_, str>, usize), (usize, &'static str)> {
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
