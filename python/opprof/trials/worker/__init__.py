"""The process in which fixes are timed. The program's own process imports none of it."""
