"""Traces in Chrome's event format, as PyTorch writes them."""
