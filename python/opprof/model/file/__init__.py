"""The versioned profile file. docs/reference/file-format.md describes it."""
