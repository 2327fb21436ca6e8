"""The fault campaign: real runs under seeded faults, held to evidence from outside Greenroom."""
