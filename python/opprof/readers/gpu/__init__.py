"""What the readers of timed GPU work share."""
