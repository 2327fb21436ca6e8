"""What the services share. Private: only the `greenroom` package is public."""
