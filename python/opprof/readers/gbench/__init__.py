"""Google Benchmark's JSON."""
