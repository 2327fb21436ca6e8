"""From NumPy to torch, for the learner and for the user's encoder."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from greenroom_core.base.arrays import Array


def device_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Not every device has dtypes besides these."""
    return dtype if dtype in (np.uint8, np.int64, bool) else np.dtype(np.float32)


def as_tensor(array: Array) -> Tensor:
    """torch takes only memory that it may write."""
    return torch.from_numpy(np.require(array, device_dtype(array.dtype), ["C", "W", "A"]))
