"""What was allocated, and where an engine's tensors lie."""
