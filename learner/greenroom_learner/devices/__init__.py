"""Where the learner computes: the CPU, a GPU, or several ranks under torchrun."""
