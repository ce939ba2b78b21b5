"""Forms for other programs: rows, CSV, pandas and Chrome traces."""
