//! Many strings in one buffer.

use std::fmt;

use egcanon::{Error, memory};

/// A list of strings that costs their bytes and one offset each.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Strings {
    text: String,
    ends: Vec<u64>,
}

impl Strings {
    /// Rebuilds a list from what [`Strings::parts`] gave, and checks it.
    pub fn from_parts(text: Vec<u8>, ends: Vec<u64>) -> Result<Self, Error> {
        let text =
            String::from_utf8(text).map_err(|_| Error::Input("names aren't UTF-8".into()))?;
        let on_boundary = |&end| usize::try_from(end).is_ok_and(|end| text.is_char_boundary(end));
        let covers_text = ends.last().copied().unwrap_or(0) == text.len() as u64;
        if !(ends.is_sorted() && covers_text && ends.iter().all(on_boundary)) {
            return Err(Error::Input("the ends of the names don't fit their text".into()));
        }
        Ok(Self { text, ends })
    }

    /// All strings joined, and the byte at which each one ends.
    pub fn parts(&self) -> (&str, &[u64]) {
        (&self.text, &self.ends)
    }

    /// How many strings there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The string at `index`, which must be below [`Strings::len`].
    #[inline]
    pub fn get(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[index] as usize]
    }

    /// The strings in order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Appends a string.
    #[inline]
    pub fn push(&mut self, string: &str) -> Result<(), Error> {
        self.text.try_reserve(string.len()).map_err(|_| Error::OutOfMemory)?;
        memory::push(&mut self.ends, (self.text.len() + string.len()) as u64)?;
        self.text.push_str(string);
        Ok(())
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.ends.truncate(len);
        self.text.truncate(self.ends.last().map_or(0, |&end| end as usize));
    }

    pub(crate) fn append(&mut self, other: &Self) -> Result<(), Error> {
        self.text.try_reserve(other.text.len()).map_err(|_| Error::OutOfMemory)?;
        memory::reserve(&mut self.ends, other.len())?;
        let start = self.text.len() as u64;
        self.ends.extend(other.ends.iter().map(|end| start + end));
        self.text.push_str(&other.text);
        Ok(())
    }

    /// The strings at `indices`, in that order.
    pub fn take(&self, indices: &[u32]) -> Result<Self, Error> {
        let mut taken = Self::default();
        for &index in indices {
            if index as usize >= self.len() {
                return Err(Error::Input(format!("there is no name {index} among {}", self.len())));
            }
            taken.push(self.get(index as usize))?;
        }
        Ok(taken)
    }
}

/// Shows a user's label in a message: quoted, escaped and of bounded length.
pub(crate) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(120) {
            Some((end, _)) => write!(out, "{:?}...", &self.0[..end]),
            None => write!(out, "{:?}", self.0),
        }
    }
}

/// Appends `string` as a JSON string.
pub(crate) fn push_json(out: &mut Vec<u8>, string: &str) -> Result<(), Error> {
    let needs_escape = |byte: u8| byte < b' ' || byte == b'"' || byte == b'\\';
    let escapes = string.bytes().filter(|&byte| needs_escape(byte)).count();
    memory::reserve(out, string.len() + 5 * escapes + 2)?;
    out.push(b'"');
    if escapes == 0 {
        out.extend_from_slice(string.as_bytes());
    } else {
        for byte in string.bytes() {
            match byte {
                b'"' | b'\\' => out.extend([b'\\', byte]),
                ..b' ' => out.extend(format!("\\u{byte:04x}").bytes()),
                _ => out.push(byte),
            }
        }
    }
    out.push(b'"');
    Ok(())
}

/// Appends JSON that needs no escaping.
#[inline]
pub(crate) fn push_raw(out: &mut Vec<u8>, json: &str) -> Result<(), Error> {
    memory::reserve(out, json.len())?;
    out.extend_from_slice(json.as_bytes());
    Ok(())
}
