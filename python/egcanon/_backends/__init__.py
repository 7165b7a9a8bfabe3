"""What a backend provides, and the CPU's. The GPU's is in `cuda`."""
