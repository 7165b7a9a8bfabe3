//! Runs [egglog](https://github.com/egraphs-good/egglog) 3.0.0 programs on egcanon's engine.
//!
//! This crate has egglog's syntax, types, primitives and commands. It lowers them to the engine's
//! rules and tables, and has no joins or extractor of its own.
//!
//! ```
//! use egcanon::Workers;
//! use egcanon_egglog::Program;
//!
//! let mut program = Program::new(Workers::default())?;
//! let printed = program.run(
//!     r#"
//!     (datatype Math (Num i64) (Var String) (Add Math Math))
//!     (rewrite (Add x (Num 0)) x)
//!     (rewrite (Add (Num a) (Num b)) (Num (+ a b)))
//!     (let $sum (Add (Var "x") (Add (Num 2) (Num -2))))
//!     (run 10)
//!     (extract $sum)
//!     "#,
//! )?;
//! assert_eq!(printed, "(Var \"x\")\n");
//! # Ok::<(), egcanon_egglog::Error>(())
//! ```

mod advice;
mod check;
mod columns;
mod commands;
mod error;
mod export;
mod files;
pub mod limits;
mod lower;
mod options;
mod primitives;
mod printer;
mod program;
mod report;
mod rulesets;
mod scope;
mod sorts;
mod syntax;

pub use columns::Column;
pub use error::{Details, Error, ErrorKind, Result};
pub use files::Files;
pub use options::{Options, Progress};
pub use program::Program;
pub use report::RuleReport;
pub use syntax::is_complete;
