"""What any algorithm needs to train a network: first weights, gradients, Adam and input scaling."""
