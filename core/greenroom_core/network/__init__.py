"""The policy's network: its description, and how it runs without torch."""
