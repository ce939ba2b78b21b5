"""Merging, subtracting and comparing profiles."""
