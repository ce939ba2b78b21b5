"""Runs or joins the user's program for `run`, `diff --run` and `attach`, and reports however it ends."""
