"""One self-contained page. It holds the records, and the formulas by which its scripts sum them."""
