"""The kinds of env that Greenroom takes, one to a file."""
