"""What a run says of itself: its plan, status, warnings and its bottleneck."""
