"""Policies with random weights, and run folders that hold them."""

import numpy as np

from greenroom_core.network.sampling import ActionLayout
from greenroom_core.runs import checkpoint
from greenroom_core.runs.checkpoint import Checkpoint
from greenroom_core.runs.run_folder import RunFolder
from greenroom_core.settings import load


def tensors(architecture, rng, module=None):
    """As docs/reference/run-folder.md lists them. `module` is the UserEncoder, if there is one."""
    inputs, layout = architecture.inputs, ActionLayout(architecture.spaces.action)
    found = {
        "observation.mean": rng.normal(40, 10, inputs.numbers),
        "observation.variance": rng.uniform(1, 30, inputs.numbers) ** 2,
        "value.mean": np.array(0.0),
        "value.std": np.array(1.0),
    }

    def layer(name, outputs, *row):
        found[name.format("weight")] = rng.normal(0, 1.5 / np.prod(row) ** 0.5, (outputs, *row)).astype("f4")
        found[name.format("bias")] = rng.normal(0, 0.1, outputs).astype("f4")

    width = module.size if module else inputs.size
    if module:
        found |= {f"encoder.{name}": tensor.numpy() for name, tensor in module.state_dict().items()}
    for i, image in enumerate([] if module else inputs.images):
        (convolutions, flat, features), channels = image.layers(), image.channels
        for j, (filters, kernel, _) in enumerate(convolutions):
            layer(f"encoder.{i}.{j}.{{}}", filters, kernel, kernel, channels)
            channels = filters
        layer(f"encoder.{i}.{len(convolutions)}.{{}}", features, flat)
        width += features
    if size := architecture.memory_size:
        gates = size * {"gru": 3, "lstm": 4}[architecture.memory]
        layer("memory.{}_ih_l0", gates, width)
        layer("memory.{}_hh_l0", gates, size)
        width += size
    for name, last in (("policy", layout.logits + layout.means), ("critic", 1)):
        sizes = (width, *architecture.hidden, last)
        for i in range(len(sizes) - 1):
            layer(f"{name}.{i}.{{}}", sizes[i + 1], sizes[i])
    return found | ({"policy.log_std": np.zeros(layout.means, "f4")} if layout.means else {})


def run(path, architecture, weights=None, **settings):
    folder = RunFolder(path)
    folder.checkpoints.mkdir(parents=True)
    weights = weights or tensors(architecture, np.random.default_rng(0))
    recorded = load.validate({"env": "CartPole-v1", "seed": 1} | settings).to_toml()
    checkpoint.write(folder.best, Checkpoint(architecture, weights, settings=recorded))
    return folder
