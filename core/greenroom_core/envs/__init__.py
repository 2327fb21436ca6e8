"""From an env's name to an env that keeps Gymnasium's contract. Start with `maker.py`."""
