"""Each op against the machine's limits."""
