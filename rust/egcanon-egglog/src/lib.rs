//! Runs egglog programs on egcanon's engine.

mod primitives;
mod sorts;
