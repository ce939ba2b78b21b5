"""Turns a view into rows, a terminal table, Markdown, CSV or a pandas frame."""
