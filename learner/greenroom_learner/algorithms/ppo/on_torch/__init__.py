"""PPO for any network, on any device, by autograd."""
