//! The limits on a program's text and on what it prints. A term's depth has none.

/// The bytes of one text, whose positions are 32 bits wide.
pub const MAX_TEXT_BYTES: usize = 1 << 31;

/// How deep schedules may lie in one another, and likewise `fail` and `include`.
pub const MAX_NESTING: usize = 100;

/// The distinct calls, variables and literals of one query or merge expression. Of a query's, at
/// most [`MAX_PATTERN_ROWS`](egcanon::saturate::MAX_PATTERN_ROWS) may be rows to join.
pub const MAX_QUERY_TERMS: usize = 1 << 16;

/// The same for a rule's query and actions together.
pub const MAX_RULE_TERMS: usize = 1 << 20;

/// The bytes that one command prints. A small graph can hold a term that is exponentially long.
pub const MAX_PRINTED_BYTES: usize = 1 << 30;
