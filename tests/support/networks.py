"""A network of each kind, and a few updates of one."""

import dataclasses

import numpy as np
import torch
from torch import nn

from greenroom_core.settings.ppo import PpoSettings
from greenroom_core.spaces.kinds import DictSpace, Discrete
from support.makers import GRID, MIXED, architecture, box, image, learner, random_batch, unheeded


class OverTime(nn.Module):
    def __init__(self, space, kind):
        super().__init__()
        self.recurrent = getattr(nn, kind)(2, 8, num_layers=2, dropout=0.5, batch_first=True)
        self.dropout = nn.Dropout()

    def forward(self, seen):
        self.recurrent.flatten_parameters()
        return self.dropout(self.recurrent(seen)[0][:, -1])


class KeepsATensor(nn.Module):
    def __init__(self, space):
        super().__init__()
        self.layer, self.offset = nn.Linear(2, 4), torch.ones(3, 2)

    def forward(self, seen):
        return self.layer(seen + self.offset).flatten(1)


class OnlyThePolicysGroup(nn.Module):
    def __init__(self, space):
        super().__init__()
        assert list(space) == ["policy"]
        self.layer = nn.Linear(3, 6)

    def forward(self, seen):
        assert list(seen) == ["policy"]
        return self.layer(seen["policy"])


class Sees(nn.Module):
    """For a picture under "eye", beside a choice under "n". Its batch norm has buffers."""

    def __init__(self, space):
        super().__init__()
        self.eye = nn.Sequential(nn.Conv2d(3, 8, 4, 3), nn.BatchNorm2d(8), nn.GELU(), nn.Flatten())
        self.both = nn.Sequential(nn.LazyLinear(32), nn.LayerNorm(32))

    def forward(self, seen):
        return self.both(torch.cat([self.eye(seen["eye"].permute(0, 3, 1, 2)), seen["n"]], 1))


class Attends(nn.Module):
    def __init__(self, space):
        super().__init__()
        self.each, self.attention = nn.Linear(2, 16), nn.MultiheadAttention(16, 2, batch_first=True)

    def forward(self, seen):
        tokens = self.each(seen)
        return self.attention(tokens, 2 * tokens, 3 * tokens, need_weights=False)[0].flatten(1)


def own(name, args=""):
    return dataclasses.replace(
        architecture(box(3, 2), Discrete(3)), module=f"support.networks:{name}", module_args=args
    )


SETTINGS = PpoSettings(batch_steps=64, minibatch_steps=32, epochs=2, learning_rate=1e-3, entropy=0.01)
MLP, CNN = architecture(box(3), box(2)), architecture(image(2, 9, 9), Discrete(3))
RECURRENT = architecture(DictSpace.of({"eye": image(8, 8, 3), "n": Discrete(3)}), MIXED, memory="lstm")
OWN_LSTM = own("OverTime", "kind = 'LSTM'")
KINDS = {
    "mlp": MLP,
    "mixed": architecture(MIXED, GRID),
    "cnn": CNN,
    "nature-cnn": architecture(image(4, 84, 84), Discrete(6), hidden=()),
    "lstm": RECURRENT,
    "gru": architecture(box(3), Discrete(2), memory="gru"),
    "own-lstm": OWN_LSTM,
    "own-gru": own("OverTime", "kind = 'GRU'"),
}


def trained(design, **means):
    """Batches vary in size, outgrow their room, and begin to have masks."""
    ppo, rng = learner(design, SETTINGS, **{"device": "cpu"} | means), np.random.default_rng(0)
    for number, rows in enumerate((67, 70, 131, 65)):
        figures = ppo.update(random_batch(design, rows, rng, masked=number > 2), 0, unheeded)
    return ppo, np.concatenate([ppo._engine.read()[0], list(figures.values())])
