"""Decides how many envs a worker builds, and how they step."""
