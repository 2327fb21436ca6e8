"""The doctor's checks of an env, and its advice on how to train on it."""
