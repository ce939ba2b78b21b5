"""Reads the user's statements, however they are spelled, and drafts rewrites. Nothing here runs them."""
