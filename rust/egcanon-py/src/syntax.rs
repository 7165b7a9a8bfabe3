//! Finds where a term ends, for the reader of rules files.

use egcanon::syntax::{Atom, parse_prefix};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The end of the term that `line` starts with, and the start and name of each variable in it.
/// Places are indices of characters. Bad text raises `ValueError(index, cause)`.
#[pyfunction]
pub fn scan_term(line: &str) -> PyResult<(usize, Vec<(usize, &str)>)> {
    let (tokens, end) = parse_prefix(line)
        .map_err(|error| PyValueError::new_err((error.column - 1, error.cause)))?;
    let (mut bytes, mut characters) = (0, 0);
    // Leaves are in the order of the text, so each character is counted once.
    let mut index_of = |offset| {
        characters += line[bytes..offset].chars().count();
        bytes = offset;
        characters
    };
    let variables = tokens.iter().filter(|token| matches!(token.atom, Atom::Var(_)));
    let variables = variables.map(|token| (index_of(token.offset), token.text)).collect();
    Ok((index_of(end), variables))
}
