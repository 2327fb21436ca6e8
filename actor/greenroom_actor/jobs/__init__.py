"""Processes that do one thing for a command and end: score, play, or check an env."""
