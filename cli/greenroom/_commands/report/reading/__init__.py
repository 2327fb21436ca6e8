"""Reads a run folder for a report."""
