"""One self-contained page. Its figures are worded here, as the terminal's are. Scripts only arrange them."""
