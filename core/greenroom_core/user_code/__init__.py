"""Imports the user's own code, and keeps track of its files and of the warnings about it."""
