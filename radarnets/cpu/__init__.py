"""numba kernels behind the layers on a CPU. ``radarnets.plain`` holds their plain definitions."""
