"""Records, ops and the versioned file. This package uses nothing of opprof but its errors."""
