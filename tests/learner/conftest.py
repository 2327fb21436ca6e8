import torch

torch.set_num_threads(1)  # These tensors are tiny, and a second thread only spins against the other tests.
