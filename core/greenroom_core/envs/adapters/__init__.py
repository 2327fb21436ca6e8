"""The kinds of simulator that Greenroom takes, one to a file. `adapter.py` says how to add one."""
