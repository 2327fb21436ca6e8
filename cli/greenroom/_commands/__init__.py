"""The commands that use or explain a run. `_cli` parses their options."""
