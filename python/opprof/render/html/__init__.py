"""One self-contained page. Every figure is worded here, as the terminal's is; the scripts only arrange them."""
