"""Typed settings: their schema, how they are read, and how they are explained."""
