"""Writes the run folder, off the training thread."""
