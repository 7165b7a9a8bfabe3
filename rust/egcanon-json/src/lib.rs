//! Reads and writes images as egraph-serialize JSON, the format of egg, egglog and extraction-gym.
//!
//! ```
//! use egcanon_json::{Collisions, read, write};
//!
//! let json = br#"{"nodes": {
//!     "x": {"op": "x", "eclass": "leaf"},
//!     "f": {"op": "f", "children": ["x"], "eclass": "top"}
//! }}"#;
//! let workers = egcanon::Workers::default();
//! let file = read(&mut json.chunks(1 << 22), Collisions::Report, &workers, &mut || false)?;
//! assert_eq!(file.image.children(), [0]);
//! assert_eq!(file.class_names.get(1), "top");
//!
//! let mut written = Vec::new();
//! write(&file.image, &file.labels(), &mut |chunk| Ok(written.extend_from_slice(chunk)))?;
//! let again = read(&mut written.chunks(64), Collisions::Report, &workers, &mut || false)?;
//! assert_eq!(again.node_names, file.node_names);
//! # Ok::<(), egcanon::Error>(())
//! ```

#![forbid(unsafe_code)]

mod class_data;
mod collisions;
mod fault;
mod layout;
mod node_table;
mod nodes;
mod operators;
mod parse;
mod piece;
mod place;
mod read;
mod references;
mod resolve;
mod scanner;
mod shards;
mod strings;
mod table;
mod window;
mod write;

pub use class_data::class_entry;
pub use collisions::{Collided, Collisions, find_collisions};
pub use read::{Document, read};
pub use strings::Strings;
pub use table::Index;
pub use window::Source;
pub use write::{Labels, write};

/// How deep an unknown key's value, or a value in `class_data`, may nest.
pub const MAX_NESTING: usize = 1000;

/// Stands for "none" in a column of indices.
pub const NONE: u32 = u32::MAX;

/// The operator of a node that egglog left out of a truncated export.
pub const UNKNOWN_OP: &str = "[...]";

// Keys for what the format can't say. Other readers ignore them.
const OPERATOR_KEY: &str = "egcanon_operator";
const COMMUTATIVE_KEY: &str = "egcanon_commutative";
const STRING_KEY: &str = "egcanon_string";
const INFINITE_KEY: &str = "egcanon_infinite";

/// Asks `stop` now and then, as `step` counts up.
#[inline]
fn poll(step: usize, stop: egcanon::Stop) -> Result<(), egcanon::Error> {
    if step & 0xFFFF == 0xFFFF && stop() { Err(egcanon::Error::Interrupted) } else { Ok(()) }
}
