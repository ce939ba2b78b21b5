"""An in-process op profiler for array code."""

__version__ = "0.1.0"
