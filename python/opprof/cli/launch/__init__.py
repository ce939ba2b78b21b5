"""Runs the user's program for `opprof run`, and reports however it ends."""
