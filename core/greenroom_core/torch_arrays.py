"""From NumPy to torch, for the learner and for the user's encoder."""

import numpy as np
import torch
from torch import Tensor

from greenroom_core.arrays import Array


def as_tensor(array: Array) -> Tensor:
    """Not every device has dtypes besides these, and torch takes only memory that it may write."""
    dtype = array.dtype if array.dtype in (np.uint8, np.int64, bool) else np.dtype(np.float32)
    return torch.from_numpy(np.require(array, dtype, ["C", "W", "A"]))
