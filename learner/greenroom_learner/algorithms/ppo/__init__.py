"""PPO: its update, and the two engines that do its arithmetic."""
