"""The functions and classes that the `greenroom` package exports."""
