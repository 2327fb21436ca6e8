"""The same update on the CPU and on a device, and with and without each speed-up.

Each comparison gives its largest `Error`, or raises `Disagreement`. On the device "cpu" it runs the code that
a GPU would, in torch's own kernels, with stand-ins for CUDA graphs and TF32.
"""

import contextlib
import dataclasses
import functools
import logging
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch

from greenroom_core.network.architecture import Architecture
from greenroom_core.network.native import library
from greenroom_core.network.policy import ActingPolicy
from greenroom_core.settings.ppo import PpoSettings
from greenroom_core.spaces.kinds import DictSpace, Discrete, TupleSpace
from greenroom_learner.algorithms.ppo import update as ppo_update
from greenroom_learner.algorithms.sac.engine import MOST_CANDIDATES, Sums
from greenroom_learner.algorithms.sac.on_numpy.engine import NumpyEngine
from greenroom_learner.networks.on_torch.graphs import record_on_cuda
from support import sac
from support.agreement import BFLOAT16, FLOAT32, TF32, Disagreement, Errors
from support.graph_stand_in import Recorder
from support.makers import (
    GRID,
    MIXED,
    architecture,
    bans,
    box,
    image,
    learner,
    random_batch,
    squashed,
    unheeded,
)
from support.tf32_stand_in import tf32_on_the_cpu

# With larger steps, one ReLU that tips over moves the weights enough to tip many more in the next step.
SETTINGS = PpoSettings(batch_steps=256, minibatch_steps=128, epochs=2, learning_rate=3e-5, entropy=0.01)
# The second is padded to another size, and the last outgrows the room that a graph has for it.
_BATCH_STEPS = 256, 275, 256, 390


class Kind(NamedTuple):
    design: Architecture
    masked: bool = False
    cloning: bool = False


def _design(observation, action, memory="none", module="", args=""):
    """Wide enough for a GPU's tensor cores."""
    design = architecture(observation, action, (64, 64), memory=memory)
    module = module and f"support.networks:{module}"
    return dataclasses.replace(design, memory_size=32 * (memory != "none"), module=module, module_args=args)


def kinds(side=84):
    """`side` is that of the Nature CNN's frames."""
    nested = DictSpace.of({"eye": image(24, 22, 3), "hidden": box(2), "n": Discrete(3)})
    many = TupleSpace((Discrete(2 * MOST_CANDIDATES), box(2)))
    return {
        "MLP, discrete actions": Kind(_design(box(8), Discrete(4))),
        "MLP, continuous actions": Kind(_design(box(8), box(3))),
        "MLP, masked actions": Kind(_design(MIXED, GRID), masked=True),
        "MLP, cloning mixed actions": Kind(_design(box(8), many), masked=True, cloning=True),
        "the Nature CNN": Kind(_design(image(4, side, side), Discrete(6))),
        "nested observations with an image": Kind(_design(nested, MIXED), masked=True),
        "LSTM, after a CNN": Kind(_design(nested, MIXED, "lstm"), masked=True),
        "GRU": Kind(_design(box(8), box(3), "gru")),
        "a user's CNN": Kind(_design(nested, box(3), module="Sees")),
        "a user's LSTM": Kind(_design(box(3, 2), Discrete(3), module="OverTime", args="kind = 'LSTM'")),
        "a user's GRU": Kind(_design(box(3, 2), Discrete(3), module="OverTime", args="kind = 'GRU'")),
    }


def for_sac(every):
    return {name: kind for name, kind in every.items() if not kind.design.state_size}


def for_graphs(every):
    return {name: kind for name, kind in for_sac(every).items() if not kind.design.module}


def for_sac_in_bfloat16(every):
    return {name: kind for name, kind in for_sac(every).items() if not kind.design.plain}


@contextlib.contextmanager
def heard():
    """What the learner logs meanwhile."""
    log, handler, lines = logging.getLogger("greenroom"), logging.Handler(), []
    handler.emit, level = lambda record: lines.append(record.getMessage()), log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield lines
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def refuse_dropped(lines):
    """A learner that drops a speed-up makes the plain update, which would agree."""
    for line in lines:
        if line.startswith("Going on without"):
            raise Disagreement(f"the learner said: {line}")


@contextlib.contextmanager
def _as_on_a_gpu(kind):
    """Not in the C code. Nor in oneDNN's LSTM, which has bfloat16 only on some processors."""
    onednn = torch.backends.mkldnn
    before, onednn.enabled = onednn.enabled, not (kind.design.state_size or kind.design.module)
    try:
        with patch.object(library, "load", lambda: None):
            yield
    finally:
        onednn.enabled = before


def _rounded(error):
    if not error.share:
        raise Disagreement("it gave exactly float32's result, so it was not used")
    return error


# PPO.


class _Update(NamedTuple):
    start: dict
    batch: object
    result: dict


def _acted(kind, tensors, steps, rng, masked):
    """The policy's own actions. Each ratio is well inside the clip or well beyond it, since a row that
    rounding tips over the clip would change the gradient by more than all other rounding does.
    """
    batch, banned = random_batch(kind.design, steps, rng), None
    if masked:
        banned = bans(kind.design.spaces.action, steps, rng)
    actions, log_probs, _ = ActingPolicy(kind.design, tensors).decide(
        batch.observations, rng, banned, batch.states
    )
    return dataclasses.replace(
        batch,
        actions=actions,
        log_probs=(log_probs + rng.choice([-0.6, 0, 0, 0.6], steps)).astype("f4"),
        banned=np.packbits(banned, axis=1) if masked else None,
    )


def _updated(ppo, kind, batch):
    with patch.object(
        ppo_update, "UpdatePlan", functools.partial(ppo_update.UpdatePlan, cloning=kind.cloning)
    ):
        figures = ppo.update(batch, 0, unheeded)
    if ppo.skipped:
        raise Disagreement("a gradient was not finite")
    return dict(ppo.state()) | {"the figures": np.array(list(figures.values()))}


def _shaken(state, rng):
    """Other weights, so that a kernel which reads an old copy is found out. And Adam's second moment gets a
    floor, without which a single row would decide the whole step of a unit that is nearly dead.
    """
    state = dict(state)
    for name in [each.removeprefix("adam.square.") for each in state if each.startswith("adam.square.")]:
        weights, square = state[name], state[f"adam.square.{name}"]
        state[name] = weights * (0.7 + 0.6 * rng.random(weights.shape, np.float32))
        state[f"adam.square.{name}"] = square + square.mean()
    return state


def _ppo_updates(kind, seed, **means):
    """Masks begin part of the way through, as they can in a run."""
    ppo, rng, updates = learner(kind.design, SETTINGS, **means), np.random.default_rng(seed), []
    for number, steps in enumerate(_BATCH_STEPS):
        ppo.restore(start := _shaken(ppo.state(), rng))
        batch = _acted(kind, ppo.policy(), steps, rng, kind.masked and number > 1)
        updates.append(_Update(start, batch, _updated(ppo, kind, batch)))
    return updates


def _ppo_errors(kind, updates, **means):
    """Each update starts from the other side's state, since two sound runs drift apart.

    The first is not compared. Adam's first steps follow only each gradient's sign, and rounding flips some.
    """
    with _as_on_a_gpu(kind), heard() as lines:
        ppo, errors = learner(kind.design, SETTINGS, **means), Errors()
        for number, (start, batch, expected) in enumerate(updates):
            ppo.restore(start)
            found = _updated(ppo, kind, batch)
            if number:
                errors.add(found, expected, start)
    refuse_dropped(lines)
    return errors


def _plain_ppo_updates(kind, device, seed):
    with _as_on_a_gpu(kind):
        return _ppo_updates(kind, seed, device=device)


def ppo_on(device, kind, seed=0):
    """Against the engine that a run on the CPU would use."""
    return _ppo_errors(kind, _ppo_updates(kind, seed), device=device).within(FLOAT32)


def ppo_with_graphs(device, kind, seed=0):
    record, replays = Recorder() if device == "cpu" else record_on_cuda, []

    def counted(work):
        replay = record(work)
        return lambda: replays.append(replay())

    errors = _ppo_errors(kind, _plain_ppo_updates(kind, device, seed), device=device, record=counted)
    steps = SETTINGS.epochs * sum(each // SETTINGS.minibatch_steps for each in _BATCH_STEPS)
    if len(replays) != steps:
        raise Disagreement(f"a graph took {len(replays)} of the {steps} gradient steps")
    return errors.within(FLOAT32)


def ppo_in_tf32(device, kind, seed=0):
    updates = _plain_ppo_updates(kind, device, seed)
    with tf32_on_the_cpu() if device == "cpu" else contextlib.nullcontext(), heard() as lines:
        errors = _ppo_errors(kind, updates, device=device, precision="auto")
    if "The networks compute in TF32." not in lines:
        raise Disagreement("the learner did not use TF32")
    return _rounded(errors.within(TF32))


def ppo_in_bfloat16(device, kind, seed=0):
    updates = _plain_ppo_updates(kind, device, seed)
    with heard() as lines:
        errors = _ppo_errors(kind, updates, device=device, precision="bfloat16")
    if "The networks compute in bfloat16." not in lines:
        raise Disagreement("the learner did not use bfloat16")
    return _rounded(errors.within(BFLOAT16))


# SAC.


def _sac_errors(kind, seed, plain, other, around_plain=contextlib.nullcontext):
    """Two gradient steps from each of three states. Only the first of the two trains the policy."""
    rng, errors = np.random.default_rng(seed), Errors()
    step, first = sac.STEP._replace(shown=32 * kind.cloning, freedom=0.5), plain.read()
    for _ in range(3):
        plain.write(first)
        start = sac.midway(plain, rng)
        batches = sac.minibatches(squashed(kind.design), 128, rng, (True, False), kind.masked)
        with around_plain(kind):
            expected = sac.stepped(plain, start, batches, step)
        with _as_on_a_gpu(kind):
            found = sac.stepped(other, start, batches, step)
        if Sums(*found["sums"]).skipped:
            raise Disagreement("a gradient was not finite")
        errors.add(*map(_moments_apart, (found, expected, start)))
    return errors


def _moments_apart(state):
    """Adam's first moment is the gradient itself, and the second would hide it."""
    return state | {f"{name}.mean": array[0] for name, array in state.items() if name.endswith(".adam")}


def sac_on(device, kind, seed=0):
    """Against the engine that a run on the CPU would use."""
    design = squashed(kind.design)
    on_cpu = NumpyEngine(design, 1) if design.plain and library.load() else sac.torch_engine(design)
    return _sac_errors(kind, seed, on_cpu, sac.torch_engine(design, device)).within(FLOAT32)


def sac_in_bfloat16(device, kind, seed=0):
    engines = (sac.torch_engine(squashed(kind.design), device, bfloat16=each) for each in (False, True))
    return _rounded(_sac_errors(kind, seed, *engines, _as_on_a_gpu).within(BFLOAT16))
