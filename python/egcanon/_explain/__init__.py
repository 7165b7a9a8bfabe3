"""Explanations: reading, checking, printing and drawing the proofs that the engine finds."""
