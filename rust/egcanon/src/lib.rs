//! Columnar e-graph images and their congruence closure.
//!
//! Data travels one way: [`Columns`] become an [`Image`], rounds bring it to a fixed point, and an
//! [`Outcome`] holds what was read back. Rows merge only after an exact comparison, and the result
//! is the same on every schedule and thread count.
//!
//! ```
//! use egcanon::{Columns, Image, Options, Workers, canonicalize};
//!
//! // a, b, f(a) and f(b), in classes 0 to 3.
//! let columns = Columns {
//!     ops: vec![0, 1, 2, 2],
//!     child_offsets: vec![0, 0, 0, 1, 2],
//!     children: vec![0, 1],
//!     ..Columns::default()
//! };
//! let image = Image::new(columns, &Workers::default())?;
//!
//! // If a = b, then f(a) = f(b).
//! let outcome = canonicalize(&image, &[[0, 1]], &Options::default())?;
//! let canonical = outcome.canonical.unwrap();
//! assert_eq!(canonical.find(3), 2);
//! assert_eq!(canonical.image.num_rows(), 3);
//! # Ok::<(), egcanon::Error>(())
//! ```

mod canonicalize;
mod closure;
mod compare;
mod dense;
mod egraph;
mod error;
pub mod extract;
mod hash;
mod huge_pages;
mod image;
pub mod memory;
mod outcome;
mod readback;
mod resident;
mod rounds;
mod scans;
mod short_list;
mod sweep;
#[cfg(test)]
mod tests;
mod tuning;
mod union_find;
mod validate;
mod word;
mod workers;

pub use canonicalize::{Options, Schedule, canonicalize, canonicalize_until};
pub use closure::Buffer;
pub use dense::Dense;
pub use egraph::{Batch, EGraph};
pub use error::{Error, Result, Stop};
pub use hash::signature;
pub use huge_pages::HugePages;
pub use image::{Columns, Image, MAX_CHILD_SLOTS, MAX_ID, MAX_ROWS};
pub use outcome::Outcome;
pub use readback::{Canonical, Readback};
pub use resident::Resident;
pub use rounds::Round;
pub use workers::Workers;
