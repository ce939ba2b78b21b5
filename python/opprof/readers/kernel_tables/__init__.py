"""The tables of kernels that rocprof and nsys write."""
