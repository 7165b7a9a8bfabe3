"""Errors, argument checks and text: what every other part uses."""
