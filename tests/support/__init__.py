"""The tests' helpers. The envs that they train on are in tests/envs."""
