"""A GPU with a virtual clock and a call log, on which the real CuPy wheels run."""
