"""Programs that were written after the rules, and on which the rules were not tuned."""
