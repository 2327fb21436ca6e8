"""Which versions are scored, and what follows from a score."""
