"""A learner's hub and a simulator host with no sockets, so that a case takes a few milliseconds."""

import functools
import itertools
import json
import threading
import types

import numpy as np

from greenroom_core.base.errors import ProtocolError, Refused
from greenroom_core.base.timers import BackgroundTimers, Timers
from greenroom_core.protocol import messages as m
from greenroom_core.protocol import stacks
from greenroom_core.runs.checkpoint import Checkpoint, Counters
from greenroom_core.runs.run_folder import strict_json
from greenroom_core.settings import load
from greenroom_core.spaces.kinds import DictSpace, Discrete
from greenroom_core.wire.services import LEARNER, SIMULATOR
from greenroom_learner.ending import Ending
from greenroom_learner.evaluation.results import EvaluationResults
from greenroom_learner.experience.credit import BatchPlan
from greenroom_learner.metrics import Metrics
from greenroom_learner.reporting.bottleneck_watch import BottleneckWatch
from greenroom_learner.reporting.monitor import Monitor
from greenroom_learner.server.hub import Hub
from greenroom_learner.server.publisher import Publisher
from greenroom_learner.server.roster import Roster
from greenroom_simulator import hello
from greenroom_simulator.host import Host
from greenroom_simulator.launcher import Launcher
from support import makers, untrained
from support.makers import GRID, MIXED, architecture, box, image

STEPS = 4
DESIGNS = [
    architecture(box(3), Discrete(3), (4,)),
    architecture(MIXED, MIXED, (4,)),
    architecture(box(2, 8, 8), box(2), (4,)),  # Its stacks travel as frames.
    architecture(Discrete(5, -2), GRID, (), memory="gru"),
    architecture(DictSpace.of({"eye": image(7, 7), "arm": box(2)}), Discrete(2), (4,), memory="lstm"),
]
SETTINGS = load.validate(
    {
        "env": "CartPole-v1",
        "steps": 10**6,
        "log_info": ["speed"],
        "ppo": {"batch_steps": STEPS, "epochs": 1, "max_lag": 4},
        "eval": {"episodes": 2},
    }
)


@functools.cache
def stored(design):
    """The tensors of a checkpoint."""
    if design.plain:
        return makers.learner(design).state()
    return untrained.tensors(design, np.random.default_rng(0))


def fragment(design, start=0):
    rng = np.random.default_rng(0)
    batch = makers.random_batch(design, STEPS, rng, masked=True)
    seen = batch.observations
    if seen.ndim > 2:
        for row in range(1, STEPS):
            seen[row, :-1] = seen[row - 1, 1:]
    whole = makers.fragment(
        STEPS,
        **{name: getattr(batch, name) for name in ("observations", "actions", "banned", "states", "rewards")},
        run_env=np.array([0, 1]),
        run_start=np.array([start, start]),
        run_length=np.array([STEPS - 1, 1]),
        terminated=np.arange(STEPS) == 0,
        truncated=np.arange(STEPS) == 1,
        final_observations=makers.observations(design.spaces.observation, 3, rng),
        episode_returns=np.array([1.0, 2.0]),
        episode_lengths=np.array([1, 1]),
        infos=np.ones((2, 1)),
    )
    return stacks.shrink(whole)


class Client:
    """Stands where the server's Peer does, and ends its stream for the same errors."""

    address = "127.0.0.1:1"

    def __init__(self, service, handler):
        self.heard, self.refusal = [], None
        self._service, self._handler, self._due = service, handler, []

    def say(self, message):
        codec = self._service.to_server
        if self.refusal:
            return
        try:
            found = codec.decode(message if isinstance(message, bytes) else codec.encode(message))
            if found is not None:
                self._handler.received(self, found)
        except (ProtocolError, Refused) as error:
            self.refusal = str(error)
        if self.refusal:
            self._handler.left(self)
        while self._due:
            self._due.pop()()

    def send(self, message, newest_only=False):
        codec = self._service.to_client
        self.heard.append(codec.decode(codec.encode(message)))

    def refuse(self, reason):
        self.refusal = reason

    def afterwards(self, action, seconds=0):
        self._due.append(action)


@functools.cache
def _publisher():
    publisher = Publisher("", print, BackgroundTimers())
    publisher.publish = lambda *_, **__: None  # It would answer from another thread.
    return publisher


class Learner:
    def __init__(self, design):
        self.design, self.ending, self.timers = design, Ending(), Timers()
        self.metrics, background, self._workers = (
            Metrics(Counters(), SETTINGS, 0.0),
            BackgroundTimers(),
            itertools.count(),
        )
        writer = types.SimpleNamespace(
            add_line=self.record,
            save_best=makers.unheeded,
            set_best_aside=makers.unheeded,
            scored_checksums={},
            recorded={},
        )
        results = EvaluationResults(SETTINGS, self.metrics, writer, self.ending)
        roster = Roster(SETTINGS, 0, m.RedisKey("", ""), None)
        self.hub = Hub(
            roster, _publisher(), results, self.ending, background, status=lambda: monitor.status_json()
        )
        self.hub.end_update(Checkpoint(design, stored(design)), BatchPlan(STEPS, SETTINGS.ppo.max_lag))
        self.bottleneck = BottleneckWatch(SETTINGS, self.hub, self.timers, 2, self.metrics)
        monitor = Monitor(
            SETTINGS,
            self.hub,
            self.metrics,
            self.bottleneck,
            self.timers,
            background,
            writer,
            self.ending,
            threading.Event(),
        )
        self.metrics.begin(0)

    def client(self):
        return Client(LEARNER, self.hub.handler)

    def take(self, steps):
        self.hub.plan_batches(BatchPlan(steps, 1))
        return self.hub.begin_update()

    def record(self, line):
        json.dumps(strict_json(line), allow_nan=False)

    def worker(self, role=m.ACTOR):
        client = self.client()
        client.say(m.Join(role, f"worker-{next(self._workers)}"))
        client.say(m.Ready(self.design.spaces, 2 * STEPS))  # So many that it needs no credit.
        return client


class Simulator:
    """An instance that answers each line at once, and a host for it."""

    name, port = "The simulator", 0

    def __init__(self, first_line, answer):
        launcher, self.agent_spaces = Launcher(None, 0, {"recipe": None}), hello.agent_spaces(first_line)
        self.host = Host(SETTINGS.simulator, SETTINGS.timeouts, launcher, pad_agents=True)
        self._answer, self._asked = answer, []
        self.host.attached(self, hello.read(first_line))

    def send(self, line):
        self._asked.append(json.loads(json.dumps(line)))

    def client(self):
        return Client(SIMULATOR, self.host)

    def answer(self):
        while self._asked:
            self._asked.pop()
            self.host.answered(self, self._answer)


def resumed(saved, batch):
    """The state after one more update."""
    ppo = makers.learner(saved.architecture, SETTINGS.ppo)
    if "adam.steps" in saved.tensors:
        ppo.restore(saved.tensors)
    figures = ppo.update(batch, 0.0, makers.unheeded)
    return ppo.state(), figures
