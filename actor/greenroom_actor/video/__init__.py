"""Plays episodes into a video or a window."""
