"""Intake, credit, batches, PPO, checkpoints and metrics. Private. It never builds or imports an env."""
