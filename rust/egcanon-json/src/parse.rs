//! The top level of a file.

use egcanon::{Error, Stop, Workers};

use crate::class_data::Entries;
use crate::nodes::Nodes;
use crate::piece::{CLASS_ID, repeated_key};
use crate::window::{Source, Window};
use crate::{Strings, poll};

const KEYS: [&str; 3] = ["nodes", "root_eclasses", "class_data"];

/// A file's contents. A name may be used before it is defined, so none has been looked up yet.
pub(crate) struct Parsed {
    pub nodes: Nodes,
    pub roots: Strings,
    pub entries: Entries,
}

pub(crate) fn parse(
    source: &mut dyn Source,
    workers: &Workers,
    stop: Stop,
) -> Result<Parsed, Error> {
    let window = &mut Window::new(source)?;
    if !window.has_more()? {
        return Err(window.error(0, "the file is empty"));
    }
    if !window.unread().starts_with('{') {
        let found: String = window.unread().chars().take(1).collect();
        let cause = format!("this isn't an e-graph: it starts with {found:?}, not a JSON object");
        return Err(window.error(0, cause));
    }
    let mut parsed =
        Parsed { nodes: Nodes::new()?, roots: Strings::default(), entries: Entries::default() };
    let start = window.place();
    let mut seen = [false; KEYS.len()];
    let mut more = window.step(|scanner| scanner.open(*b"{}", "an object"))?;
    while more {
        match known_key(window, &mut seen)? {
            Some(0) => parsed.nodes.parse(window, workers, stop)?,
            Some(1) => roots(window, &mut parsed.roots, stop)?,
            Some(_) => class_data(window, &mut parsed.entries, stop)?,
            None => window.step(|scanner| {
                scanner.skip_value()?;
                scanner.clone().has_more(b'}').map(drop) // A number might go on otherwise.
            })?,
        }
        more = window.step(|scanner| scanner.has_more(b'}'))?;
    }
    if window.has_more()? {
        return Err(window.error(0, "more text follows the e-graph; a file holds only one"));
    }
    if !seen[0] {
        return Err(start.error("this JSON isn't an e-graph: it has no \"nodes\""));
    }
    Ok(parsed)
}

/// Reads a key, and gives its place in `KEYS`.
fn known_key(window: &mut Window, seen: &mut [bool]) -> Result<Option<usize>, Error> {
    window.step(|scanner| {
        let at = scanner.position();
        let key = scanner.key()?;
        match KEYS.iter().position(|known| *known == key) {
            Some(known) if std::mem::replace(&mut seen[known], true) => Err(repeated_key(at, &key)),
            known => Ok(known),
        }
    })
}

/// Opens an array or object that may be null, and says whether it has any items.
fn open_optional(window: &mut Window, brackets: [u8; 2], wanted: &str) -> Result<bool, Error> {
    window.step(|scanner| Ok(!scanner.eat_literal("null") && scanner.open(brackets, wanted)?))
}

fn roots(window: &mut Window, roots: &mut Strings, stop: Stop) -> Result<(), Error> {
    let mut more = open_optional(window, *b"[]", "an array for \"root_eclasses\"")?;
    while more {
        poll(roots.len(), stop)?;
        more = window.step(|scanner| {
            let name = scanner.name(CLASS_ID)?;
            let more = scanner.has_more(b']')?;
            roots.push(&name)?;
            Ok(more)
        })?;
    }
    Ok(())
}

fn class_data(window: &mut Window, entries: &mut Entries, stop: Stop) -> Result<(), Error> {
    let mut more = open_optional(window, *b"{}", "an object for \"class_data\"")?;
    let mut count = 0;
    while more {
        poll(count, stop)?;
        let start = window.place();
        more = window.step(|scanner| entries.member(scanner, start))?;
        count += 1;
    }
    Ok(())
}
