"""Runs programs in the language of egglog 3.0.0, less its proofs."""

from ._program import Program, RunError

__all__ = ["Program", "RunError"]
