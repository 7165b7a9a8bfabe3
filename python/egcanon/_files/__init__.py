"""The file formats, between bytes and an image's columns and labels: JSON, npz and DOT."""
