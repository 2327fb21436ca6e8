"""Scores a policy over fixed episodes."""
