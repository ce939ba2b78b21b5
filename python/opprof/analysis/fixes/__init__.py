"""Fixes as changes to the user's source."""
