"""Any network, on any device, by autograd."""
