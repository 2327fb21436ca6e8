"""Big tables, converted once and then mapped by every process. Start with `table.py`."""
