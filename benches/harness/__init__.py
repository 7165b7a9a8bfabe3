"""The parts of `benches/field.py`: the peers, and a module for each group of sections."""
