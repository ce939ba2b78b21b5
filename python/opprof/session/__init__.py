"""The process's one profiling session: its flags, its start and stop, and its blocks."""
