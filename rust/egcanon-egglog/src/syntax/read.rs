//! Reads a text's s-expressions, one outermost form at a time.

use std::sync::Arc;

use super::scan::{end_of_line, end_of_string, end_of_word, find_fault};
use super::{Form, Item, Node, Source, Symbols, Syntax};
use crate::error::{Error, Result};
use crate::limits::MAX_TEXT_BYTES;

/// A list whose `)` is still to come.
struct OpenList {
    start: usize,
    first: u32,
    /// How many items its parent had before it.
    elder_items: u32,
    is_call: bool,
}

pub(crate) struct Reader {
    /// The last form. Each takes the place of the one before, which keeps the nodes in cache.
    syntax: Syntax,
    open: Vec<OpenList>,
    at: usize,
}

impl Reader {
    /// Looks over the whole text first, so that a stray parenthesis stops a long run at its start.
    pub fn new(file: Option<&str>, text: &str) -> Result<Self> {
        if text.len() > MAX_TEXT_BYTES {
            let size = text.len();
            return Err(Error::input(format!("the text has {size} bytes, over {MAX_TEXT_BYTES}")));
        }
        let source = Arc::new(Source::new(file, text));
        if let Some(fault) = find_fault(&source.text) {
            return Err(source.error(fault.span, fault.message));
        }
        let syntax = Syntax { source, nodes: Vec::new(), strings: Vec::new() };
        Ok(Self { syntax, open: Vec::new(), at: 0 })
    }

    pub fn next(&mut self, symbols: &mut Symbols) -> Option<Form<'_>> {
        let Self { syntax: Syntax { source, nodes, strings }, open, .. } = self;
        nodes.clear();
        strings.clear();
        let (text, mut at, mut items) = (source.text.as_str(), self.at, 0);
        while nodes.is_empty() || !open.is_empty() {
            // Spaces are most of an indented file.
            at += text.as_bytes()[at..].iter().take_while(|&&byte| byte == b' ').count();
            let mut start = at;
            at += 1;
            let item = match text.as_bytes().get(start)? {
                b'\t'..=b'\r' => continue,
                b';' => {
                    at = end_of_line(text, at);
                    continue;
                }
                b'(' => {
                    let (first, elder_items) = (nodes.len() as u32, std::mem::take(&mut items));
                    open.push(OpenList { start, first, elder_items, is_call: false });
                    continue;
                }
                b')' => {
                    let list = open.pop().expect("the parentheses match");
                    start = list.start;
                    let len = std::mem::replace(&mut items, list.elder_items);
                    Item::List { first: list.first, len, is_call: list.is_call }
                }
                b'"' => {
                    at = end_of_string(text, start).ok().expect("the strings are whole");
                    strings.push(unescape(&text[start + 1..at - 1]));
                    Item::String(strings.len() as u32 - 1)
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
                        Item::Name { symbol: symbols.intern(word), is_head }
                    })
                }
            };
            items += 1;
            nodes.push(Node { item, start: start as u32, end: at as u32 });
        }
        self.at = at;
        Some(Form { node: nodes.len() as u32 - 1, syntax: &self.syntax })
    }
}

fn unescape(written: &str) -> Arc<str> {
    if memchr::memchr(b'\\', written.as_bytes()).is_none() {
        return written.into();
    }
    let mut characters = written.chars();
    let next = || match characters.next()? {
        '\\' => characters.next().map(|escaped| match escaped {
            'n' => '\n',
            't' => '\t',
            itself => itself,
        }),
        plain => Some(plain),
    };
    std::iter::from_fn(next).collect::<String>().into()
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
