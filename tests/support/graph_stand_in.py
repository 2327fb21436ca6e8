"""A CUDA graph's behaviour on the CPU."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Recorder:
    """A replay runs only the step's kernels, with the numbers and the memory that they had then."""

    def __init__(self):
        self.replays = 0

    def __call__(self, work):
        with _Capture() as capture:
            work()
        for tensor, before in reversed(capture.overwritten):  # A real capture computes nothing.
            tensor.data.copy_(before)

        @torch.no_grad()
        def replay():
            self.replays += 1
            for kernel, args, kwargs, results in capture.calls:
                for place, value in zip(
                    tree_leaves(results), tree_leaves(kernel(*args, **kwargs)), strict=True
                ):
                    if place is not None and place.data_ptr() != value.data_ptr():
                        place.data.copy_(value)

        return replay


class _Capture(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(kernel.tags):
            raise RuntimeError("operation not permitted when stream is capturing")
        if kernel._schema.is_mutable:
            self.overwritten.append((args[0], args[0].clone()))
        results = kernel(*args, **(kwargs or {}))
        self.calls.append((kernel, args, kwargs or {}, results))
        return results
