"""The faults. Each does its harm, puts right what an operator would, and returns. Recovery starts then."""

import contextlib
import fcntl
import os
import time
from collections.abc import Callable
from functools import partial
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM
from typing import NamedTuple

from campaign import checks
from campaign.checkpoint_freeze import freeze_in_checkpoint
from campaign.cluster import BATCH_STEPS, ENVS
from campaign.service import send
from support.processes import wait_until

_SHORT, _LONG = (0.3, 2.5), (9, 11)  # Seconds. A silent peer is dropped after about seven.
_EXITS = {SIGKILL: -SIGKILL, SIGTERM: 128 + SIGTERM}
_FULL = "No space left on device"

# The most steps that a fault may cost without `steps_lost` knowing.
_IN_PROGRESS = ENVS
_UNSENT = _IN_PROGRESS + BATCH_STEPS  # If an actor's parent goes too, nobody is left to tell of them.
_WITH_THE_LEARNER = _IN_PROGRESS + 4 * BATCH_STEPS  # In its update, in its queue, and granted.


class Fault(NamedTuple):
    inflict: Callable
    uncounted: float = _IN_PROGRESS
    weight: int = 1
    length: int = 1  # Against the usual fault's. The run's budget must outlast them all.


def _pick(cluster, role, rng):
    return cluster.services[rng.choice(["actor", "sim-actor"]) if role == "actor" else role]


@contextlib.contextmanager
def _lasting(cluster, seconds, rng, service=None, *, silenced=False):
    """Holds a fault. Through a long one the others must train on, and a silent worker must be dropped."""
    yield
    began = time.monotonic()
    time.sleep(rng.uniform(*seconds))
    if seconds is _LONG and service is not cluster.learner:
        checks.training_goes_on(cluster, began + 1)
        if silenced and service.name in ("actor", "sim-actor", "evaluator"):
            checks.evicted(cluster, service.name)


def _restart(service, number, part="all"):
    send(service.processes(part), number)
    if part != "child":
        service.ends(_EXITS[number])
        service.start()


def end(role, part, number, cluster, rng):
    _restart(_pick(cluster, role, rng), number, part)


def freeze(role, part, seconds, cluster, rng):
    service = _pick(cluster, role, rng)
    with _lasting(cluster, seconds, rng, service, silenced=part != "parent"):
        send(frozen := service.processes(part), SIGSTOP)
    send(frozen, SIGCONT)


def end_in_checkpoint(number, cluster, rng):
    freeze_in_checkpoint(cluster, rng)
    for each in (number, SIGCONT):
        cluster.learner.process.send_signal(each)
    cluster.learner.ends(_EXITS[number])
    checks.checkpoints_open(cluster.run)
    cluster.learner.start()


def kill_in_first_checkpoint(cluster, rng):
    freeze_in_checkpoint(cluster, rng)
    assert not cluster.run.saved_steps(), "the first checkpoint was missed"
    _restart(cluster.learner, SIGKILL)


def kill_before_summary(cluster, rng):
    """The actors have left by then. The evaluator is frozen, so that the learner waits for its last score."""
    send(frozen := cluster.services["evaluator"].processes(), SIGSTOP)
    cluster.services["actor"].ends(0)
    assert not cluster.run.summary.exists(), "the run's end was missed"
    _restart(cluster.learner, SIGKILL)
    send(frozen, SIGCONT)


def freeze_checkpoint(seconds, cluster, rng):
    with _lasting(cluster, seconds, rng, cluster.learner):
        freeze_in_checkpoint(cluster, rng)
        checks.checkpoints_open(cluster.run)
    cluster.learner.process.send_signal(SIGCONT)


def kill_while_resuming(cluster, rng):
    with cluster.learner.saying("resumed at step"):
        _restart(cluster.learner, SIGKILL)
    time.sleep(rng.uniform(0, 0.5))
    _restart(cluster.learner, SIGKILL)


def kill_learner_behind_frozen_actor(cluster, rng):
    """The actor wakes with credit and weights from a future that the resume has taken back."""
    send(frozen := cluster.services["actor"].processes(), SIGSTOP)
    _restart(cluster.learner, SIGKILL)
    checks.training_goes_on(cluster, time.monotonic())
    send(frozen, SIGCONT)


def kill_everything(cluster, rng):
    services = list(cluster.services.values())
    send([process for service in services for process in service.processes()], SIGKILL)
    for service in rng.sample(services, len(services)):
        service.ends(-SIGKILL)
        service.start()
        time.sleep(rng.uniform(0, 0.5))


def restart_redis(cluster, rng, *, old_data):
    redis, dump = cluster.services["redis"], cluster.folder / "dump.rdb"
    if old_data:
        assert cluster.redis("save") == "OK"
        checks.training_goes_on(cluster, time.monotonic() + 1)
    else:
        dump.unlink(missing_ok=True)
    redis.process.kill()
    redis.ends(-SIGKILL)
    time.sleep(rng.uniform(0, 2))
    with redis.saying("DB loaded from disk" if old_data else "Ready to accept"):
        redis.start()


def spoil_link(role, seconds, cluster, rng, *, loss=(0, 0), delay=(0, 0)):
    service = _pick(cluster, role, rng)
    link = cluster.network.links[service.name]
    with _lasting(cluster, seconds, rng, service, silenced=True):
        link.loss, link.delay, link.frames_hit = rng.uniform(*loss), rng.uniform(*delay), 0
    wait_until(lambda: link.frames_hit, "a frame to meet the fault")
    link.loss = link.delay = 0


def cut_one_way(role, cluster, rng):
    service = _pick(cluster, role, rng)
    with _lasting(cluster, _LONG, rng, service, silenced=True):
        cluster.network.links[service.name].deaf = True
    cluster.network.links[service.name].deaf = False


def freeze_machine(cluster, rng):
    """As when a laptop is shut. Recovery needs a new score, which must not wait to pay for the pause."""
    send(frozen := [each for service in cluster.services.values() for each in service.processes()], SIGSTOP)
    time.sleep(rng.uniform(4, 11))
    send(frozen, SIGCONT)


def freeze_child_for_good(role, cluster, rng):
    service = _pick(cluster, role, rng)
    with service.saying("is restarting"):
        send(service.processes("child"), SIGSTOP)


@contextlib.contextmanager
def _env_trouble(cluster, trouble, *services):
    files = [cluster.folder / f"trouble-{name}" for name in services]
    for file in files:
        file.write_text(trouble)
    yield
    for file in files:
        file.unlink()


def bad_numbers(trouble, name, cluster, rng):
    lost = cluster.run.read_status()["books"]["lost"].get("bad data", 0)
    with _env_trouble(cluster, trouble, name):
        wait_until(lambda: cluster.run.read_status()["books"]["lost"].get("bad data", 0) > lost, "a NaN")


def bad_seed(cluster, rng):
    with _env_trouble(cluster, "bad seed", "evaluator", "host"):
        for _ in range(2):
            checks.recovered(cluster, time.monotonic())
    assert any("takes its place" in each.log.read_text() for each in cluster.services.values())


def _gives_up(cluster, service):
    cluster.may_be_down.add(service.name)
    service.ends(1)
    checks.training_goes_on(cluster, time.monotonic())
    cluster.may_be_down.clear()


def evaluator_keeps_crashing(cluster, rng):
    evaluator = cluster.services["evaluator"]
    cluster.may_be_down.add(evaluator.name)
    while evaluator.process.poll() is None:
        send(evaluator.processes("child"), SIGKILL)
        time.sleep(0.2)
    _gives_up(cluster, evaluator)
    evaluator.start()


def actor_cannot_import(cluster, rng):
    actor = cluster.services["actor"]
    actor.process.terminate()
    actor.ends(_EXITS[SIGTERM])
    actor.start(CAMPAIGN_LACKS_A_PACKAGE="1")
    _gives_up(cluster, actor)
    actor.start()


def leave_output_unread(cluster, rng):
    learner, (reading, writing) = cluster.learner, os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    for output in (writing, None):
        learner.process.terminate()
        learner.ends(_EXITS[SIGTERM])
        learner.start(output)
        checks.training_goes_on(cluster, time.monotonic())
    os.close(reading)
    os.close(writing)


@contextlib.contextmanager
def _full_disk(cluster):
    filler = cluster.disk / "ballast"

    def fill():
        with contextlib.suppress(OSError), filler.open("ab", buffering=0) as file:
            while True:
                file.write(bytes(2**16))

    with cluster.learner.saying(_FULL):
        for _ in range(10):  # Replacing a file frees some room, and whatever fills a disk takes that too.
            fill()
            time.sleep(0.2)
    yield fill
    checks.checkpoints_open(cluster.run)
    filler.unlink()


def fill_disk(cluster, rng):
    with _full_disk(cluster), _lasting(cluster, _LONG, rng):
        pass


def fill_disk_and_kill_actor(cluster, rng):
    with _full_disk(cluster) as fill:
        fill()
        _restart(cluster.services["actor"], SIGKILL, "child")
        checks.training_goes_on(cluster, time.monotonic() + 0.5, "actor")


def fill_disk_and_end_learner(number, cluster, rng):
    """It is first started again while there is still no room."""
    learner = cluster.learner
    with _full_disk(cluster) as fill:
        learner.process.send_signal(number)
        learner.ends(_EXITS[number], 1)
        fill()
        with learner.saying(_FULL):
            learner.start()
        learner.ends(1)
    cluster.lines_may_be_missing = True
    learner.start()


def _all_faults():
    lengths = {"short": _SHORT, "long": _LONG}
    for role in ("learner", "actor", "evaluator", "host"):
        for part in ("all",) if role == "learner" else ("parent", "child", "all"):
            target = role if part == "all" else f"{role}-{part}"
            for name, number in (("kill", SIGKILL), ("term", SIGTERM)):
                unsent = (role, number) == ("actor", SIGKILL) and part == "all"
                most = _WITH_THE_LEARNER if role == "learner" else _UNSENT if unsent else _IN_PROGRESS
                yield (
                    f"{name}-{target}",
                    Fault(partial(end, role, part, number), most, 1 + (role == "learner")),
                )
            for name, seconds in lengths.items():
                yield f"stop-{name}-{target}", Fault(partial(freeze, role, part, seconds))
    yield "kill-in-checkpoint", Fault(partial(end_in_checkpoint, SIGKILL), _WITH_THE_LEARNER, 2)
    yield "term-in-checkpoint", Fault(partial(end_in_checkpoint, SIGTERM), _WITH_THE_LEARNER)
    for name, seconds in lengths.items():
        yield f"stop-{name}-in-checkpoint", Fault(partial(freeze_checkpoint, seconds))
    yield "kill-while-resuming", Fault(kill_while_resuming, 3 * _WITH_THE_LEARNER)
    yield "kill-learner-behind-frozen-actor", Fault(kill_learner_behind_frozen_actor, _WITH_THE_LEARNER)
    yield "kill-everything", Fault(kill_everything, _WITH_THE_LEARNER)
    yield "redis-empty", Fault(partial(restart_redis, old_data=False), 0, 2)
    yield "redis-old-data", Fault(partial(restart_redis, old_data=True), 0, 2)
    yield "stop-long-redis", Fault(partial(freeze, "redis", "all", _LONG), 0)
    for role in ("learner", "actor", "evaluator", "host", "redis"):
        yield f"drop-{role}", Fault(partial(spoil_link, role, (3, 6), loss=(0.1, 0.4)))
        yield f"delay-{role}", Fault(partial(spoil_link, role, (3, 6), delay=(0.1, 1)))
        for name, seconds in lengths.items():
            yield f"cut-{name}-{role}", Fault(partial(spoil_link, role, seconds, loss=(1, 1)))
    for role in ("actor", "evaluator"):
        yield f"cut-one-way-{role}", Fault(partial(cut_one_way, role))
    for role in ("actor", "evaluator", "host"):
        yield f"freeze-for-good-{role}-child", Fault(partial(freeze_child_for_good, role), length=3)
    yield "freeze-machine", Fault(freeze_machine)
    for name in ("actor", "host"):
        yield f"blow-up-{name}", Fault(partial(bad_numbers, "blow up", name), 0)
        yield f"warm-up-{name}", Fault(partial(bad_numbers, "warm up", name), 0)
    yield "bad-seed", Fault(bad_seed, 0, length=2)
    yield "evaluator-keeps-crashing", Fault(evaluator_keeps_crashing, 0, length=2)
    yield "actor-cannot-import", Fault(actor_cannot_import)
    yield "unread-output", Fault(leave_output_unread, 2 * _WITH_THE_LEARNER)
    yield "disk-full", Fault(fill_disk, 0, 2)
    yield "disk-full-kill-actor", Fault(fill_disk_and_kill_actor)
    for name, number in (("kill", SIGKILL), ("term", SIGTERM)):
        # What it trained on since the disk filled may be written nowhere.
        yield f"disk-full-{name}-learner", Fault(partial(fill_disk_and_end_learner, number), float("inf"))


FAULTS = dict(_all_faults())
# These can only be a run's first fault, and its last.
OPENING, CLOSING = "kill-in-first-checkpoint", "kill-before-summary"
FAULTS |= {
    OPENING: Fault(kill_in_first_checkpoint, _WITH_THE_LEARNER, 0),
    CLOSING: Fault(kill_before_summary, 0, 0),
}
