"""Runs the policy in a pool, as far as the grants allow, and gathers the steps into fragments."""
