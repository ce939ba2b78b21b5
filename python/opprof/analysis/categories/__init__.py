"""The kind of work that each op or kernel does."""
