"""Traces of a host and its GPUs: what all share, and the dialects of Chrome's event format."""
