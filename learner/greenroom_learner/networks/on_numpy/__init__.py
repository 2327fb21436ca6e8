"""The built-in MLPs on a CPU. For them torch costs more to load, and to call, than the arithmetic does."""
