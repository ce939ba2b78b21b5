"""Nsight Compute's tables and console text."""
