"""Adam's constants. Each engine takes the step itself, over flat buffers, whatever the number of layers.

torch.optim is avoided also because its first use imports torch's compiler, which takes over a second.
"""

import numpy as np

from greenroom_core.arrays import Array

BETAS = (0.9, 0.999)
EPSILON = 1e-5


def scalars(taken: int, steps: int, learning_rate: float) -> Array:
    """[steps, 2]: each of the next steps' size and epsilon, with the corrections for bias folded in.

    parameters -= size * mean / (sqrt(square) + epsilon)
    """
    step = np.arange(taken + 1, taken + steps + 1)
    correction = np.sqrt(1 - BETAS[1] ** step)
    size = learning_rate * correction / (1 - BETAS[0] ** step)
    with np.errstate(over="ignore"):  # The trainer finds the weights infinite, and names the cause.
        return np.stack([size, EPSILON * correction], 1).astype(np.float32)
