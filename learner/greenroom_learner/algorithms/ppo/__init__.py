"""PPO. This package and `device` are the only code that imports torch."""
