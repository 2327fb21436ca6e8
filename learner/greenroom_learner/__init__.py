"""Takes in steps, trains, and writes the run folder. Private. It never builds or imports an env."""
