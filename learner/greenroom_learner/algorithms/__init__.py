"""The learning algorithms. `algorithm.py` says what one must provide."""
