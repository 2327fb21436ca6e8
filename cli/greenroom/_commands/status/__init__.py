"""`greenroom status`."""
