"""Readers of other tools' files. `formats.read_file` picks one by a file's content."""
