"""PPO for the built-in MLPs on a CPU, with its gradient derived by hand."""
