"""This process among a job's others: its identity, its output file, its workers, and saving as it ends."""
