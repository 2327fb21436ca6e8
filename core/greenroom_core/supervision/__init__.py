"""Users' code runs in child processes, watched and restarted from outside."""
