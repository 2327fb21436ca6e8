"""What a run says of itself: metrics, status, warnings and its bottleneck."""
