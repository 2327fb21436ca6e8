"""Envs of any kind behind one interface. Start with `pool.py`."""
