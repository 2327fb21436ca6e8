"""The env's side of `greenroom doctor`."""
