"""Reading and writing images: JSON, npz and DOT."""
