"""Runs the policy in a pool, and gathers the steps into fragments."""
