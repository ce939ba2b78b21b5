"""Streams text, tables and JSON as people really save them, for every reader."""
