"""`Image`, and `read`, which makes one from a file."""
