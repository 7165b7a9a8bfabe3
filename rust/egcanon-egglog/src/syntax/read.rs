//! Reads a text's s-expressions.

use std::sync::Arc;

use super::{Item, Node, Source, Symbols, Syntax};
use crate::error::{Error, Result};
use crate::limits::MAX_TEXT_BYTES;

/// Whether a text leaves no list or string open, so that a prompt need not wait for another line.
pub fn is_complete(text: &str) -> bool {
    let mut symbols = Symbols::default();
    let source = Arc::new(Source::new(None, text));
    let mut reader = Reader::new(&source, &mut symbols);
    reader.read_all().is_ok() || !reader.ended_early
}

impl Syntax {
    pub fn read(file: Option<&str>, text: &str, symbols: &mut Symbols) -> Result<Self> {
        if text.len() > MAX_TEXT_BYTES {
            let size = text.len();
            return Err(Error::input(format!("the text has {size} bytes, over {MAX_TEXT_BYTES}")));
        }
        let source = Arc::new(Source::new(file, text));
        let mut reader = Reader::new(&source, symbols);
        reader.read_all()?;
        Ok(reader.syntax)
    }
}

/// A list whose `)` is still to come.
#[derive(Clone, Copy)]
struct OpenList {
    start: usize,
    first: u32,
    /// How many items its parent had before it.
    elder_items: u32,
    is_call: bool,
}

struct Reader<'a> {
    source: &'a Source,
    symbols: &'a mut Symbols,
    syntax: Syntax,
    ended_early: bool,
}

impl<'a> Reader<'a> {
    fn new(source: &'a Arc<Source>, symbols: &'a mut Symbols) -> Self {
        let nodes = Vec::with_capacity(source.text.len() / 4);
        let syntax = Syntax { source: source.clone(), nodes, strings: Vec::new() };
        Self { source, symbols, syntax, ended_early: false }
    }

    fn read_all(&mut self) -> Result<()> {
        let text = self.source.text.as_str();
        let mut open: Vec<OpenList> = Vec::new();
        let (mut at, mut items) = (0, 0);
        while let Some(&byte) = text.as_bytes().get(at) {
            let mut start = at;
            at += 1;
            let item = match byte {
                b' ' | b'\t'..=b'\r' => continue,
                b';' => {
                    at = text[at..].find('\n').map_or(text.len(), |length| at + length);
                    continue;
                }
                b'(' => {
                    let first = self.syntax.nodes.len() as u32;
                    let elder_items = std::mem::take(&mut items);
                    open.push(OpenList { start, first, elder_items, is_call: false });
                    continue;
                }
                b')' => {
                    let Some(list) = open.pop() else {
                        return Err(self.source.error(start..at, "this `)` closes nothing"));
                    };
                    start = list.start;
                    let len = std::mem::replace(&mut items, list.elder_items);
                    Item::List { first: list.first, len, is_call: list.is_call }
                }
                b'"' => {
                    at = self.read_string(start)?;
                    Item::String(self.syntax.strings.len() as u32 - 1)
                }
                _ => {
                    at = end_of_word(text, start);
                    if at == start {
                        at += text[at..].chars().next().map_or(1, char::len_utf8);
                        continue;
                    }
                    let word = &text[start..at];
                    literal(word).unwrap_or_else(|| {
                        let headed = open.last_mut().filter(|_| items == 0);
                        let is_head = headed.map(|list| list.is_call = true).is_some();
                        Item::Name { symbol: self.symbols.intern(word), is_head }
                    })
                }
            };
            items += 1;
            self.syntax.nodes.push(Node { item, start: start as u32, end: at as u32 });
        }
        let Some(outermost) = open.first() else { return Ok(()) };
        self.ended_early = true;
        Err(self.source.error(outermost.start..outermost.start + 1, "this `(` is never closed"))
    }

    /// Keeps the string whose quote is at `start`, and returns where it ends.
    fn read_string(&mut self, start: usize) -> Result<usize> {
        let text = self.source.text.as_str();
        let (mut unescaped, mut from) = (String::new(), start + 1);
        while let Some(length) = text.as_bytes()[from..].iter().position(|b| b"\"\\".contains(b)) {
            let (plain, at) = (&text[from..from + length], from + length);
            if text.as_bytes()[at] == b'"' {
                let string =
                    if unescaped.is_empty() { plain.into() } else { (unescaped + plain).into() };
                self.syntax.strings.push(string);
                return Ok(at + 1);
            }
            unescaped.push_str(plain);
            unescaped.push(match text[at + 1..].chars().next() {
                Some('n') => '\n',
                Some('t') => '\t',
                Some(itself @ ('\\' | '"')) => itself,
                Some(other) => {
                    let message = r#"a string's only escapes are \n, \t, \" and \\"#;
                    return Err(self.source.error(at..at + 1 + other.len_utf8(), message));
                }
                None => break,
            });
            from = at + 2;
        }
        self.ended_early = true;
        Err(self.source.error(start..start + 1, "this string is never closed"))
    }
}

/// A byte-order mark counts as a space, since files that were joined have one in the middle.
fn end_of_word(text: &str, mut at: usize) -> usize {
    while let Some(&byte) = text.as_bytes().get(at) {
        match byte {
            b' ' | b'\t'..=b'\r' | b'(' | b')' | b';' => break,
            0xc0.. if text[at..].starts_with(|c: char| c.is_whitespace() || c == '\u{feff}') => {
                break;
            }
            _ => at += 1,
        }
    }
    at
}

fn literal(word: &str) -> Option<Item> {
    match word.as_bytes() {
        b"true" => Some(Item::Bool(true)),
        b"false" => Some(Item::Bool(false)),
        b"NaN" | b"inf" | b"-inf" => word.parse().ok().map(Item::Float),
        [b'0'..=b'9' | b'+' | b'-' | b'.', ..] => word.parse().ok().map(Item::Int).or_else(|| {
            word.parse().ok().filter(|number: &f64| number.is_finite()).map(Item::Float)
        }),
        _ => None,
    }
}
