"""Measures canonicalization on built-in families of workloads, or on your own images."""

from ._families import FAMILIES, Workload, family

__all__ = ["FAMILIES", "Workload", "family"]
