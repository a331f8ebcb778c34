"""Which split each item joins, and the proof that none leaks."""
