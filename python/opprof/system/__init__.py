"""Files, messages and installed paths. Every other package may use these."""
