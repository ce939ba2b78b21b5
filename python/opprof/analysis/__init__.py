"""Passes over a profile's records. They compute figures; `opprof.render` words and prints them."""
