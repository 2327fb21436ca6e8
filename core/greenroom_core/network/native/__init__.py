"""Compiled code, which the install builds where it finds a C compiler. Everything also works without it."""
