"""A run, from listening to its summary."""

import contextlib
import logging
import math
import secrets
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from greenroom_core.base import prometheus, timers
from greenroom_core.base.address import Address
from greenroom_core.base.errors import GreenroomError
from greenroom_core.base.machine import keep_freed_memory, usable_cores
from greenroom_core.base.text import count
from greenroom_core.network.architecture import Architecture
from greenroom_core.network.sampling import ActionLayout
from greenroom_core.protocol.messages import ACTOR, EVALUATOR, RedisKey
from greenroom_core.runs.checkpoint import Checkpoint, Counters
from greenroom_core.runs.places import Places
from greenroom_core.runs.run_folder import RunFolder
from greenroom_core.settings import batched, changes, slow_env
from greenroom_core.settings.schema import Settings
from greenroom_core.spaces import action_range, critic_only
from greenroom_core.spaces.kinds import Spaces
from greenroom_core.wire.server import Server
from greenroom_core.wire.services import LEARNER
from greenroom_learner import torchrun
from greenroom_learner.algorithms import table
from greenroom_learner.algorithms.algorithm import Resources, Updater
from greenroom_learner.devices import device
from greenroom_learner.devices.ranks import Ranks
from greenroom_learner.devices.torch_import import load_torch
from greenroom_learner.ending import FAILED, FINISHED, INTERRUPTED, Ended, Ending, Outcome
from greenroom_learner.evaluation.results import EvaluationResults
from greenroom_learner.experience.replay import Replay
from greenroom_learner.keeping import Keeping, state_disk
from greenroom_learner.metrics import Metrics
from greenroom_learner.replay_trainer import ReplayTrainer
from greenroom_learner.reporting import curriculum_text, other_algorithm, plan, prometheus_metrics
from greenroom_learner.reporting.bottleneck_watch import BottleneckWatch
from greenroom_learner.reporting.monitor import Monitor
from greenroom_learner.reporting.simulator_use import simulator_use
from greenroom_learner.server.hub import Hub
from greenroom_learner.server.publisher import Publisher
from greenroom_learner.server.roster import Roster
from greenroom_learner.storage.run_writer import RunWriter
from greenroom_learner.trainer import Trainer

_SMALL_UNITS = 256  # A call of such a network costs more than its arithmetic, on any device.

log = logging.getLogger("greenroom")


@dataclass(frozen=True)
class Origin:
    """What a run starts from: all of an earlier state, or only another run's policy, or nothing."""

    resumed: Checkpoint | None = None
    policy: Checkpoint | None = None
    # A digest of the settings that the user gave, by which --resume-or-new knows the run.
    asked: str | None = None
    derived: Sequence[str] = ()  # The settings that the user left to Greenroom.
    counters: Counters | None = None  # Those of `resumed`, or else of the steps that an earlier start stored.
    keeping: Keeping = field(default_factory=Keeping)


@dataclass(frozen=True)
class Placement:
    """Where a run happens. None of it is a setting, and none of it is recorded."""

    listen: Address
    token: str
    redis: str
    local_actors: int
    local_evaluator: bool  # One is on its way, and the last score will wait for it.
    shared_handle: str | None = None
    ranks: Ranks | None = None
    metrics: Address | None = None


class Run:
    """Listens from the moment that it is made, so that workers can build their envs while it prepares."""

    def __init__(
        self,
        settings: Settings,
        folder: RunFolder,
        origin: Origin,
        places: Places,
        placement: Placement,
        ending: Ending,
        started: float,
    ) -> None:
        self._settings, self._folder, self._origin = settings, folder, origin
        resumed, earlier = origin.resumed, origin.resumed or origin.policy
        self._placement, self._ending, self._env_folders = placement, ending, places.folders
        self.expects_evaluator = placement.local_evaluator
        self.keep_one_actor: Callable[[], None] | None = None  # Unless the user has said how many.
        self._timers, background = timers.Timers("start"), timers.BackgroundTimers()
        self._trainer: Trainer | None = None
        self._replay: Replay | None = None
        self._status_changed = threading.Event()
        self._unusable = False  # The settings were at fault, and nothing was trained.
        with contextlib.ExitStack() as undo:
            counters = resumed.counters if resumed else None
            changed = changes.that_affect_learning(resumed.settings, settings) if resumed else ()
            self._writer = RunWriter(
                folder, settings, places, origin.asked, origin.derived, counters, background, changed
            )
            undo.callback(self._writer.close, discard=True)
            if counters := counters or origin.counters:
                lost = max(counters.steps_lost, self._writer.recorded["steps_lost"])
                counters = replace(counters, steps_lost=lost)
            self._metrics = Metrics(counters or Counters(), settings, started)
            self._publisher = Publisher(placement.redis, self._crashed, background)
            undo.callback(self._publisher.close)
            # With a fresh part in the key, nothing that an earlier start left in Redis is ever read.
            redis = RedisKey(placement.redis, f"greenroom:{self._writer.id}:{secrets.token_hex(4)}")
            # With the first start's seeds, the envs would repeat the steps that are stored.
            start = self._writer.start if resumed or origin.keeping.own.steps else 0
            roster = Roster(settings, start, redis, placement.shared_handle)
            self._hub = Hub(
                roster,
                self._publisher,
                EvaluationResults(settings, self._metrics, self._writer, ending),
                ending,
                background,
                status=lambda: self.monitor.status_json(),
                roster_changed=self._status_changed,
                resumed=resumed,
                spaces=earlier.architecture.spaces if earlier else None,
                workers_return=bool(resumed) and not placement.local_actors,
                env_steps=self._metrics.counters.env_steps,
            )
            self._hub.enter_stage(self._metrics.counters.stage.number)
            self._bottleneck = BottleneckWatch(
                settings, self._hub, self._timers, placement.local_actors, self._metrics
            )
            self.monitor: Monitor = Monitor(
                settings,
                self._hub,
                self._metrics,
                self._bottleneck,
                self._timers,
                background,
                self._writer,
                ending,
                self._status_changed,
            )
            self._endpoint = undo.enter_context(contextlib.ExitStack())
            self.metrics_address = placement.metrics and self._endpoint.enter_context(
                prometheus.serving(
                    placement.metrics, lambda: prometheus_metrics.of(self.monitor.status(), counters)
                )
            )
            self._server = Server(LEARNER, placement.listen, placement.token, self._hub.handler)
            undo.callback(self._server.close)
            self._writer.announce()  # Last, so that a learner whose port is taken is never seen as a run.
            undo.pop_all()
        self.address = self._server.address
        self.monitor.start()

    def train(self) -> Outcome:
        """Returns when the run has ended, for whatever reason, and is saved."""
        try:
            self._trainer = self._prepare()
            try:
                self._trainer.start_collection()
                if not self._at_budget:
                    self._await_envs(self._trainer)
                    self._suit_defaults(self._trainer)
                self.monitor.waiting_for = None
                self._trainer.train()
                metrics = self._metrics
                if text := curriculum_text.unfinished(self._settings, metrics.counters, metrics.stage_return):
                    metrics.warn(text)
            finally:
                self._bottleneck.end(self._metrics.counters.updates)
                self._timers.switch("finish")
                self._store_last_steps()
            self._score_final_weights(self._trainer.state)
            self._ending.end(FINISHED)
        except Ended:
            pass
        except GreenroomError as error:
            self._ending.fail(error)
        except Exception as error:
            self._crashed(error)
        return self._conclude()

    @property
    def _at_budget(self) -> bool:
        """A learner can be killed after its last update. The next then needs no actor, and they have left."""
        return self._metrics.counters.env_steps >= self._settings.steps

    def _prepare(self) -> Trainer:
        keep_freed_memory()
        # NumPy lets go of the GIL in every call, and by default would wait up to 5 ms to get it back.
        sys.setswitchinterval(0.0005)
        settings, hub, ranks = self._settings, self._hub, self._placement.ranks
        algorithm = table.choose(settings)
        if algorithm.needs_torch:  # Beside the actors' start, and not after it.
            load_torch()
        depends_on_spaces = settings.device == "auto" and not (algorithm.needs_torch or ranks)
        chosen = None if depends_on_spaces else device.choose(settings.device, ranks)
        self.monitor.waiting_for = "an actor and its env"
        spaces = hub.wait_for_spaces(and_an_actor=not self._at_budget)
        log.info("Observations are %s, and actions %s.", spaces.observation, spaces.action)
        if hub.batched_envs:
            settings = self._suit_batched_env(hub.batched_envs, spaces)
            algorithm = table.choose(settings)
        earlier = self._origin.resumed or self._origin.policy
        architecture = earlier.architecture if earlier else settings.architecture(spaces)
        algorithm.check_torch(architecture)
        log.info("%s", plan.describe_network(architecture, algorithm))
        if hint := not (earlier or architecture.action_range) and action_range.hint(spaces.action):
            self._metrics.warn(hint)
        if (
            hint := not earlier
            and settings.model.critic_only is None
            and critic_only.hint(spaces.observation)
        ):
            self._metrics.warn(hint)
        self._open_replay(architecture)
        self.monitor.waiting_for = "the network to be built"
        chosen = chosen or device.choose("auto", worth_a_gpu=algorithm.worth_a_gpu(architecture))
        updater = self._build(architecture, chosen)
        self._ending.check()
        if self._origin.resumed:
            updater.restore(self._origin.resumed.tensors)
        elif self._origin.policy:
            updater.start_from(self._origin.policy.tensors)
        if not self._origin.resumed:
            updater.prepare(self._preparing)
        self._metrics.eval_return, self._metrics.best_eval_return = self._writer.begin(self._metrics.counters)
        replays = self._origin.keeping.replays
        undone, stored = self._writer.undone, self._origin.keeping.own.steps
        if replays and stored < (taken := self._metrics.counters.env_steps):
            self._metrics.warn(
                f"{self._folder.replay} holds only {stored:,} of the run's {count(taken + undone, 'step')}. "
                "The others were deleted, damaged or never written, so training goes on without them."
            )
        elif undone and replays:
            log.warning("The last start did not get to store its last %s.", count(undone, "step"))
        elif undone:
            log.warning(
                "The last checkpoint is %s old, so the run goes back that far.", count(undone, "step")
            )
        self._metrics.begin(undone)
        self._status_changed.set()  # Only status.json knows of those steps until the next checkpoint.
        self._on_gpu = chosen.name != "cpu"
        parts = (hub, self._metrics, self._writer, self._timers, self._ending)
        return (ReplayTrainer if replays else Trainer)(settings, architecture, updater, *parts)

    def _suit_batched_env(self, envs: int, spaces: Spaces) -> Settings:
        """A run that has trained keeps the settings that it recorded."""
        before = self._settings
        if not self._origin.resumed:
            given = "eval.episodes" not in self._origin.derived
            after = before if self._origin.policy else batched.suit_model(before, spaces)
            after = batched.suit_sizes(after, envs, episodes_given=given)
            if self.keep_one_actor:  # Each further one would hold a whole batch, most often on the same GPU.
                self.keep_one_actor()
                after = after.model_copy(update={"actors": 1})
            self._retune(after)
            log.info("%s", plan.describe_batched_env(before, after, envs))
        return self._settings

    def _open_replay(self, architecture: Architecture) -> None:
        settings, keeping = self._settings, self._origin.keeping
        if keeping.given:
            self.monitor.waiting_for = "the given steps to be copied"
        self._replay = replay = keeping.open_replay(settings, self._folder, architecture, self._metrics.warn)
        if keeping.keeps and not self._at_budget:
            state_disk(settings, self._folder, architecture.spaces, settings.steps - self._metrics.resumed_at)
        if replay and keeping.keeps and not keeping.replays:
            # As they come, since a slow env can take minutes to fill a batch.
            self._hub.pass_on_arrivals(lambda arrival: replay.add([arrival]))

    def _store_last_steps(self) -> None:
        """Before the last checkpoint and the summary count them. No resume would collect them again."""
        if self._replay:
            if self._origin.keeping.replays:
                self._replay.add(self._hub.abandon_queue())
            self._replay.flush()

    def _preparing(self, done: float, learnt: float, *, epoch_end: bool) -> None:
        self._ending.check()
        self.monitor.waiting_for = f"training on the stored steps ({done:.0%} done)"

    def _build(self, architecture: Architecture, on: device.Choice) -> Updater:
        hub, ranks = self._hub, self._placement.ranks
        # An actor that somebody else started on this machine is invisible, so a core is left for one.
        local = max(1, self._placement.local_actors)
        resources = Resources(
            on.name,
            max(1, usable_cores() // (ranks.local_size if ranks else 1)),
            self._timers,
            lambda: min(local, hub.count_acting()),
            ranks,
            self._env_folders,
            self._replay,
        )
        if ranks:
            torchrun.invite(ranks, self._settings, architecture, self._env_folders, on.name)
        updater = table.choose(self._settings).build(architecture, resources)
        log.info("%s", plan.describe_device(on, updater, ranks.size if ranks else 1))
        return torchrun.Leader(updater, ranks) if ranks else updater

    def _await_envs(self, trainer: Trainer) -> None:
        """An actor builds all but its first env only once it has weights to try that one with."""
        hub, architecture = self._hub, trainer.state.architecture
        self.monitor.waiting_for = "an actor and its env"
        first = hub.wait_for_built_actor()
        self.monitor.waiting_for = None
        self._timers.switch("")
        small = architecture.plain and sum(architecture.hidden) <= _SMALL_UNITS
        self._metrics.restart_clock()
        self._bottleneck.begin(
            self._metrics.counters.updates,
            on_gpu=self._on_gpu,
            small_network=small,
            worth_a_gpu=table.choose(self._settings).worth_a_gpu(architecture),
            for_slow_env=lambda rate: self._other_algorithm(architecture, rate),
        )
        settings = self._settings
        if (
            first.join.alone
            and settings.one_per_process is None
            and not (settings.sources or first.join.own_env)
        ):
            self._retune(settings.model_copy(update={"one_per_process": True}), trainer)

    def _other_algorithm(self, architecture: Architecture, steps_per_second: float) -> str:
        if self._origin.policy:  # No other algorithm could start from it.
            return ""
        ranks = bool(self._placement.ranks)
        return other_algorithm.for_slow_env(self._settings, architecture, steps_per_second, ranks=ranks)

    def _retune(self, settings: Settings, trainer: Trainer | None = None) -> None:
        self._settings = settings
        for part in (self._hub, self._writer, self._bottleneck, self.monitor, trainer):
            if part:
                part.retune(settings)

    def worker_failed(self, role: str, name: str, text: str, *, given_up: bool) -> None:
        self._hub.worker_failed(role, name, text, given_up=given_up)
        self._status_changed.set()

    def can_spare(self, role: str, name: str, source: str, *, usage: bool) -> bool:
        """Whether training goes on without a worker that has given up. A mistaken eval.env ends it."""
        if role == ACTOR:
            return self._hub.has_other_actors(name, source)
        return self._hub.had_working_evaluator or not usage

    def _suit_defaults(self, trainer: Trainer) -> None:
        """Measures the first steps, which are trained on like any others."""
        before = self._settings
        with self._timers("wait/data"):
            rate, actor_rate = self._hub.wait_for_rates()
        layout = ActionLayout(trainer.state.architecture.spaces.action)
        after = slow_env.suit(before, rate, actor_rate, continuous=layout.means > 0)
        changes = f"{plan.describe_slow_env(before, after, rate)} {plan.describe_fast_env(before, after)}"
        if changes := changes.strip():
            log.info("%s", changes)
        if math.isinf(rate) and 0 < actor_rate < slow_env.SLOW_ACTOR_RATE:  # A small batch was full at once.
            rate = actor_rate * len(self._hub.actors())
        if hint := self._other_algorithm(trainer.state.architecture, rate):
            log.info("%s", hint)
        if changes or after.algorithm_settings != before.algorithm_settings:
            self._retune(after, trainer)

    def _score_final_weights(self, state: Checkpoint) -> None:
        hub, local = self._hub, self.expects_evaluator
        # If this start had nothing to train, the last one's evaluator has had no time to come back.
        returning = (
            self._metrics.eval_return is not None and self._metrics.resumed_at == state.counters.env_steps
        )
        if not (local or hub.had_evaluator or (returning and self._settings.eval.actors)):
            if self._settings.target_return is not None:
                log.warning("No evaluator ever joined, so target_return was never checked.")
            return
        if not state.counters.episodes:
            log.warning(
                "No episode has ended, so scoring may run to eval.max_steps (%s). max_episode_steps sets a "
                "time limit.",
                f"{self._settings.eval.max_steps:,}",
            )
        self.monitor.waiting_for = "the last score"
        with contextlib.suppress(GreenroomError):  # It is tried again at the end.
            self._writer.save_now(state)  # Scoring can take long, and be killed.
        hub.stop(FINISHED, ACTOR)  # One of them may hold the lease that the evaluator needs.
        with self._timers("wait/score"):
            scored = hub.wait_for_last_score(state, lambda: self.expects_evaluator)
        if not scored:
            self._metrics.warn("The evaluator has not come back, so the final weights have no score.")

    def _crashed(self, error: Exception) -> None:
        log.error("The learner failed", exc_info=error)
        self._ending.fail(GreenroomError(f"The learner failed: {type(error).__name__}: {error}"))

    def _conclude(self) -> Outcome:
        outcome = self._ending.outcome
        assert outcome
        self.monitor.waiting_for = None
        saved = self._save_outcome(outcome)
        # Only now, since a learner that is killed before it has saved will need its workers again.
        if outcome.status != INTERRUPTED:  # That run may be resumed, and they wait for it.
            self._hub.stop(saved.status, ACTOR, EVALUATOR)
        return saved

    def _save_outcome(self, outcome: Outcome) -> Outcome:
        try:
            if self._trainer and (self._metrics.counters.updates or outcome.status != FAILED):
                self._writer.save_now(self._trainer.state)
        except GreenroomError as error:
            outcome = _also_failed(outcome, error)
        self.summary = self._metrics.summary(outcome, self._hub.tally())
        self.summary |= simulator_use(
            self._settings, self._hub.snapshot(), self._metrics, self._writer.recorded
        )
        self.summary |= self.monitor.findings() | {"actors": self._hub.actor_records()}
        if not (self._trainer or outcome.error):  # It may have been stopped because no actor could start.
            self.summary["error"] = self._hub.snapshot().last_failure or None
        self._unusable = not self._trainer and outcome.exit_status == 2
        if self._trainer or (self._writer.fresh and not self._unusable):
            try:
                self._writer.write_summary(self.summary)
            except GreenroomError as error:
                outcome = _also_failed(outcome, error)
                self.summary |= {"status": outcome.status, "error": outcome.error}
        return outcome

    def close(self) -> None:
        outcome = self._ending.outcome
        if outcome and outcome.status != INTERRUPTED:
            self._hub.wait_until_empty(1.0)
        self._endpoint.close()
        self._server.close()
        if self._replay:
            self._store_last_steps()
            self._replay.close()
        self.monitor.close()
        self._publisher.close()
        self._writer.close(discard=self._unusable)


def _also_failed(outcome: Outcome, error: GreenroomError) -> Outcome:
    return Outcome(FAILED, 1, "\n".join(dict.fromkeys(filter(None, [outcome.error, str(error)]))))
