"""The PyTorch adapter: a native module, compiled at its first use, and the Python that attaches it."""
