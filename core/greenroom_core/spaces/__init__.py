"""Observation and action spaces, their masks, and how a member of one becomes an array."""
