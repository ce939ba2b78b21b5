"""The versioned profile file. docs/file-format.md describes it."""
