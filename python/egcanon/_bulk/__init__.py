"""Canonicalizing a whole image: `canonicalize`, `Result` and `Resident`."""
