//! `class_data`, kept as the text of each distinct entry. Most files have one entry a type.

use std::borrow::Cow;

use egcanon::{Error, memory};

use crate::NONE;
use crate::fault::{Fault, Scanned, fault};
use crate::place::{CompactPlace, Place};
use crate::scanner::Scanner;
use crate::strings::{Quoted, Strings, push_json, push_raw};
use crate::table::Interner;

/// The key under which a class's data is kept when the file gives it bare, and not as an object.
const BARE_KEY: &str = "data";

/// `class_data` as parsed: which entry goes with which name.
#[derive(Default)]
pub(crate) struct Entries {
    texts: Interner,
    names: Strings,
    /// For each name, its entry and its place in the file.
    uses: Vec<(u32, CompactPlace)>,
    scratch: Vec<u8>,
}

/// `class_data` by class id.
pub(crate) struct ClassData {
    pub entries: Strings,
    pub entry_of_class: Vec<u32>,
    pub unused: String,
}

impl Entries {
    /// Reads one class's entry and the comma or brace after it, and says if that was a comma.
    pub fn member(&mut self, scanner: &mut Scanner, start: Place) -> Scanned<bool> {
        scanner.peek();
        let (at, indent) = scanner.consumed();
        let name = scanner.key()?;
        if scanner.eat_literal("null") {
            return scanner.has_more(b'}');
        }
        if self.uses.len() >= egcanon::MAX_ROWS {
            return Err(fault(at, "\"class_data\" is past the limit on classes"));
        }
        if scanner.peek() == Some(b'{') {
            to_json(&members(scanner)?, &mut self.scratch)?;
        } else {
            to_json(&[(BARE_KEY.into(), Some(value_text(scanner)?))], &mut self.scratch)?;
        }
        let more = scanner.has_more(b'}')?;
        let entry = self.texts.intern(as_text(&self.scratch))?;
        self.names.push(&name)?;
        memory::push(&mut self.uses, (entry, start.then(indent).compact()))?;
        Ok(more)
    }

    pub fn resolve(self, classes: &Interner) -> Result<ClassData, Error> {
        let mut entry_of_class = memory::filled(classes.strings.len(), NONE)?;
        let mut unused = Vec::new();
        for (name, &(entry, place)) in self.names.iter().zip(&self.uses) {
            let Some(class) = classes.find(name) else {
                push_raw(&mut unused, ",")?;
                push_json(&mut unused, name)?;
                push_raw(&mut unused, ":")?;
                push_raw(&mut unused, self.texts.strings.get(entry as usize))?;
                continue;
            };
            let earlier = std::mem::replace(&mut entry_of_class[class as usize], entry);
            if earlier != NONE && earlier != entry {
                let cause = format!("class {} has two \"class_data\" entries", Quoted(name));
                return Err(place.error(cause));
            }
        }
        if let Some(first_comma) = unused.first_mut() {
            *first_comma = b'{';
            push_raw(&mut unused, "}")?;
        }
        let unused = String::from_utf8(unused).expect("built from strings");
        Ok(ClassData { entries: self.texts.strings, entry_of_class, unused })
    }
}

fn as_text(json: &[u8]) -> &str {
    str::from_utf8(json).expect("built from strings")
}

/// A key and its value. Only a null `type` has no value.
type Member<'a> = (Cow<'a, str>, Option<Cow<'a, str>>);

/// The format allows only strings, so any other value becomes its JSON text.
fn value_text<'a>(scanner: &mut Scanner<'a>) -> Scanned<Cow<'a, str>> {
    match scanner.peek() {
        Some(b'"') => scanner.string("a string"),
        _ => scanner.skip_value().map(Cow::Borrowed),
    }
}

/// Reads one entry, sorted by key.
fn members<'a>(scanner: &mut Scanner<'a>) -> Scanned<Vec<Member<'a>>> {
    let start = scanner.position();
    let mut members = Vec::new();
    let mut more = scanner.open(*b"{}", "an object for a class's data")?;
    while more {
        let key = scanner.key()?;
        let is_untyped = key == "type" && scanner.eat_literal("null");
        let value = if is_untyped { None } else { Some(value_text(scanner)?) };
        memory::push(&mut members, (key, value))?;
        more = scanner.has_more(b'}')?;
    }
    members.sort_unstable();
    if let Some(pair) = members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        let cause = format!("a class's data has the key {} twice", Quoted(&pair[0].0));
        return Err(fault(start, cause));
    }
    Ok(members)
}

fn to_json(members: &[Member], text: &mut Vec<u8>) -> Result<(), Error> {
    text.clear();
    push_raw(text, "{")?;
    for (index, (key, value)) in members.iter().enumerate() {
        push_raw(text, if index == 0 { "" } else { "," })?;
        push_json(text, key)?;
        push_raw(text, ":")?;
        match value {
            Some(value) => push_json(text, value)?,
            None => push_raw(text, "null")?,
        }
    }
    push_raw(text, "}")
}

/// One of [`Document::entries`](crate::Document::entries), from its keys and values.
pub fn class_entry<'a>(
    members: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Result<String, Error> {
    let members: Vec<Member> =
        members.into_iter().map(|(key, value)| (key.into(), Some(value.into()))).collect();
    let mut text = Vec::new();
    to_json(&members, &mut text)?;
    Ok(as_text(&text).into())
}

/// A number for each class's type, equal where the types are, and `NONE` where there is none.
pub(crate) fn class_types(entries: &Strings, entry_of_class: &[u32]) -> Result<Vec<u32>, Error> {
    let mut names = Interner::default();
    let mut of_entry = memory::with_capacity(entries.len())?;
    for entry in entries.iter() {
        let members = members(&mut Scanner::new(entry)).map_err(|fault| match fault {
            Fault::OutOfMemory => Error::OutOfMemory,
            _ => Error::Input(format!("the class data {} is no JSON object", Quoted(entry))),
        })?;
        let name =
            members.iter().find(|(key, _)| key == "type").and_then(|(_, name)| name.as_ref());
        of_entry.push(name.map_or(Ok(NONE), |name| names.intern(name))?);
    }
    let mut types = memory::with_capacity(entry_of_class.len())?;
    let type_of = |&entry: &u32| of_entry.get(entry as usize).copied().unwrap_or(NONE);
    types.extend(entry_of_class.iter().map(type_of));
    Ok(types)
}
