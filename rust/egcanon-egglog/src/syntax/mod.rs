//! S-expressions, in one flat list for each command.
//!
//! Nodes are in postorder, so a form is a range of nodes that ends with its own, and a pass over an
//! expression is a loop with a stack.

mod read;
mod scan;
mod source;
mod symbols;

use std::ops::RangeInclusive;
use std::sync::Arc;

pub(crate) use read::Reader;
pub use scan::is_complete;
pub(crate) use source::{Place, Source};
pub(crate) use symbols::{BySymbol, Symbol, Symbols};

use crate::advice;
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) enum Item {
    /// `is_head`: it comes first in a list.
    Name {
        symbol: Symbol,
        is_head: bool,
    },
    Int(i64),
    Float(f64),
    Bool(bool),
    /// By its place among the command's strings.
    String(u32),
    /// `len` items, whose nodes run from `first` up to the list's own. `is_call`: the first is a name.
    List {
        first: u32,
        len: u32,
        is_call: bool,
    },
}

struct Node {
    item: Item,
    start: u32,
    end: u32,
}

/// An outermost form that has been read.
struct Syntax {
    source: Arc<Source>,
    nodes: Vec<Node>,
    strings: Vec<Arc<str>>,
}

/// A name, a literal or a list.
#[derive(Clone, Copy)]
pub(crate) struct Form<'a> {
    syntax: &'a Syntax,
    pub node: u32,
}

/// A form that is a name.
#[derive(Clone, Copy)]
pub(crate) struct Name<'a> {
    pub form: Form<'a>,
    pub symbol: Symbol,
    pub text: &'a str,
}

/// An option such as `:ruleset r`: its key, and what follows up to the next key.
pub(crate) type Keyed<'a, 'b> = (Name<'a>, &'b [Form<'a>]);

impl<'a> Form<'a> {
    /// Another form of the same command.
    pub fn at(self, node: u32) -> Self {
        Self { node, ..self }
    }

    pub fn item(self) -> Item {
        self.syntax.nodes[self.node as usize].item
    }

    /// The nodes of this form and of all that it holds.
    pub fn nodes(self) -> RangeInclusive<u32> {
        match self.item() {
            Item::List { first, .. } => first..=self.node,
            _ => self.node..=self.node,
        }
    }

    fn span(self) -> std::ops::Range<usize> {
        let Node { start, end, .. } = self.syntax.nodes[self.node as usize];
        start as usize..end as usize
    }

    pub fn place(self) -> Place {
        Place { source: self.syntax.source.clone(), span: self.span() }
    }

    /// The form as a message quotes it.
    pub fn quoted(self) -> String {
        format!("`{}`", self.place().summary(60))
    }

    pub fn error(self, message: impl Into<String>) -> Error {
        self.blame(Error::input(message))
    }

    /// Puts an error here, unless it has a place already.
    pub fn blame(self, error: impl Into<Error>) -> Error {
        error.into().or_at(|| self.syntax.source.locate(self.span()))
    }

    pub fn expected(self, what: &str) -> Error {
        self.error(format!("expected {what}, but found {}", self.quoted()))
    }

    pub fn as_name(self) -> Option<Name<'a>> {
        let Item::Name { symbol, .. } = self.item() else { return None };
        Some(Name { form: self, symbol, text: &self.syntax.source.text[self.span()] })
    }

    pub fn name(self, what: &str) -> Result<Name<'a>> {
        self.as_name().ok_or_else(|| self.expected(what))
    }

    pub fn string(self, what: &str) -> Result<&'a Arc<str>> {
        match self.item() {
            Item::String(index) => Ok(&self.syntax.strings[index as usize]),
            _ => Err(self.expected(&format!("{what} in double quotes"))),
        }
    }

    pub fn as_count(self) -> Option<u64> {
        match self.item() {
            Item::Int(count) => count.try_into().ok(),
            _ => None,
        }
    }

    pub fn count(self, what: &str) -> Result<u64> {
        self.as_count().ok_or_else(|| self.expected(&format!("{what} (an integer, 0 or more)")))
    }

    pub fn list(self, what: &str) -> Result<Vec<Self>> {
        let Item::List { len, .. } = self.item() else { return Err(self.expected(what)) };
        let (mut items, mut end) = (vec![self; len as usize], self.node);
        for item in items.iter_mut().rev() {
            item.node = end - 1;
            end = *item.nodes().start();
        }
        Ok(items)
    }

    /// The name that a list begins with.
    pub fn as_head(self) -> Option<Name<'a>> {
        let Item::List { first, is_call: true, .. } = self.item() else { return None };
        self.at(first).as_name()
    }

    pub fn head(self, what: &str) -> Result<Name<'a>> {
        let expected = || self.expected(&format!("{what} (a list that starts with a name)"));
        self.as_head().ok_or_else(expected)
    }

    /// The name that a list begins with, and the rest of it.
    pub fn call(self, what: &str) -> Result<(Name<'a>, Vec<Self>)> {
        let (head, mut items) = (self.head(what)?, self.list(what)?);
        items.remove(0);
        Ok((head, items))
    }

    /// The names in it, at any depth.
    pub fn names(self) -> impl Iterator<Item = Name<'a>> {
        self.nodes().filter_map(move |node| self.at(node).as_name())
    }
}

impl Name<'_> {
    /// The error for an option that is not among `usages`, or that has the wrong values.
    pub fn bad_option(self, usages: &[&'static str]) -> Error {
        let key = |usage: &&'static str| usage.split(' ').next().unwrap_or_default();
        self.form.error(match usages.iter().find(|usage| key(usage) == self.text) {
            Some(usage) => format!("this option is written `{usage}`"),
            None => {
                let unknown = advice::unknown("option", self.text, usages.iter().map(key));
                format!("{unknown} (the options here are `{}`)", usages.join("`, `"))
            }
        })
    }
}

/// Splits forms into those before the first option, and the options.
pub(crate) fn split_options<'a, 'b>(forms: &'b [Form<'a>]) -> (&'b [Form<'a>], Vec<Keyed<'a, 'b>>) {
    let (mut options, mut end) = (Vec::new(), forms.len());
    for (place, form) in forms.iter().enumerate().rev() {
        if let Some(key) = form.as_name().filter(|name| name.text.starts_with(':')) {
            options.push((key, &forms[place + 1..end]));
            end = place;
        }
    }
    options.reverse();
    (&forms[..end], options)
}

/// Forms that must all belong to options.
pub(crate) fn options<'a, 'b>(forms: &'b [Form<'a>]) -> Result<Vec<Keyed<'a, 'b>>> {
    match split_options(forms) {
        ([], options) => Ok(options),
        ([stray, ..], _) => Err(stray.expected("`)`, or an option that starts with `:`")),
    }
}
