"""Finds and scales a Compose cluster."""
