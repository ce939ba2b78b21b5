"""Shows what the passes found: as text, a page, a plot, or a form for other programs."""
