"""Errors, limits, timers, arrays and addresses: what every other package may use."""
