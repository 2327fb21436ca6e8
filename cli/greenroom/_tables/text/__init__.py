"""CSV and its relatives, as people save them. Start with `reader.py`."""
