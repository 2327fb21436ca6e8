"""`train --seeds`, from its plan to its table."""

import contextlib
import logging
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from greenroom._commands.seeds import progress, room
from greenroom._commands.seeds.record import Record
from greenroom._commands.seeds.training import Training, describe
from greenroom._launch.dry_run import check_envs_and_numbering
from greenroom._launch.learner import how_to_continue
from greenroom._launch.request import Prepared, Request, prepare
from greenroom._terminal import display
from greenroom_core.base.errors import UsageError
from greenroom_core.base.text import count
from greenroom_core.runs.checkpoint import write_atomically
from greenroom_core.settings import load
from greenroom_core.supervision.signals import on_interrupt
from greenroom_learner.algorithms import table
from greenroom_learner.devices.ranks import under_torchrun
from greenroom_learner.ending import FAILED
from greenroom_learner.reporting import plan

log = logging.getLogger("greenroom")


def train_seeds(record: Record, request: Request, at_once: int | None) -> int:
    """Returns the exit status. `at_once` is the user's choice, if any."""
    if under_torchrun():
        raise UsageError("--seeds does not go with torchrun. Run torchrun once for each --seed.")
    if (port := room.fixed_port(request)) and (at_once or 1) > 1:
        raise UsageError(f"The seeds cannot train side by side, since {port}. Leave --at-once out.")
    if not (seeds := record.unfinished()):
        log.info("Every seed has ended. A larger --seeds adds seeds, and a larger --steps extends them.")
        return _conclude(record, request, {}, None)
    prepared = _check(record, request, seeds)
    exit_status, numbered = check_envs_and_numbering(prepared)
    if exit_status:
        return exit_status
    reason = port or room.only_one(prepared.settings, numbered=numbered)
    if len(seeds) == 1:
        at_once, how = 1, ""
    elif at_once:
        how = describe(at_once := min(at_once, len(seeds)), "--at-once says so")
        how += f" Otherwise they would take turns, since {reason}." * bool(reason and at_once > 1)
    elif reason:
        at_once, how = 1, describe(1, reason)
    else:
        how = "One starts alone. Once it trains, others join it if it leaves cores and memory for them."
    display.show_plan(_plan(record, prepared, seeds, how))
    if request.dry_run:
        return 0
    interruptions: list[int] = []
    training = Training(record, request, prepared.settings, seeds, at_once)
    with on_interrupt(interruptions.append):
        with _recorded(record, training):
            training.run(interruptions)
        if not (interruptions or training.turns.any_trained) and training.turns.stopped:
            if training.turns.waiting:
                log.error("Nothing has trained, so the remaining seeds were not started.")
            return max(1, *training.exit_statuses.values())
        return _conclude(record, request, training.exit_statuses, next(iter(interruptions), None))


def _check(record: Record, request: Request, seeds: list[int]) -> Prepared:
    """Raises what the runs would. A change that a resume refuses must not reach the new seeds either."""
    load.validate(load.with_preset(record.given | {"seed": record.seeds[-1]}))
    trained = [seed for seed in dict.fromkeys([*seeds, *record.seeds]) if record.run(seed).holds_results()]
    refusals = []
    for seed in trained or seeds[:1]:
        try:
            prepared = prepare(record.request(seed, request))
            break
        except UsageError as error:  # Only this seed's folder may be at fault.
            refusals.append(error)
    else:
        raise refusals[0]
    if refusal := table.choose(prepared.settings).early_refusal(ranks=False):
        raise UsageError(refusal)
    table.choose(prepared.settings).check_torch()
    return prepared


def _plan(record: Record, prepared: Prepared, left: list[int], how: str) -> list[tuple[str, str]]:
    settings, seeds = prepared.settings, record.seeds
    (heading, goal), *rest = plan.describe(settings, local_actors=True, fresh=not record.init_from)
    which = f"{count(len(seeds), 'run')}, with seeds {seeds[0]} to {seeds[-1]}."
    which = f"1 run, with seed {seeds[0]}." if len(seeds) == 1 else which
    which += f" Left to train: {len(left)}." * (len(left) < len(seeds))
    return [
        (heading, goal.removesuffix(f" Seed {settings.seed}.")),
        *[("Start", f"From the policy in {record.init_from}.")] * bool(record.init_from),
        *rest,
        ("Seeds", f"{which} {how}".strip()),
        ("Results", f"{record.folder.path}, in a run folder for each seed, such as seed-{seeds[0]}"),
    ]


@contextlib.contextmanager
def _recorded(record: Record, training: Training) -> Iterator[None]:
    """Holds the folder. Settings with which no seed could train are not kept for the next command."""
    folder = record.folder
    made, lock = not folder.path.exists(), filelock.FileLock(folder.path / ".lock", timeout=0)
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
        before = folder.manifest.read_bytes() if folder.exists() else None
        record.write()
    except filelock.Timeout:
        raise UsageError(
            f"Another command is using {folder.path}. Stop it, or choose another --out."
        ) from None
    except OSError as error:
        raise UsageError(f"Cannot write to {folder.path}: {error.strerror}. Choose another --out.") from None
    try:
        yield
    finally:
        refused = not training.turns.any_trained and {1, 2} & set(training.exit_statuses.values())
        with contextlib.suppress(OSError):
            if refused and before:
                write_atomically(folder.manifest, before)
            elif refused and not folder.started():
                folder.manifest.unlink()
                Path(lock.lock_file).unlink()
                if made:
                    folder.path.rmdir()
        lock.release()


def _conclude(record: Record, request: Request, exit_statuses: dict[int, int], signalled: int | None) -> int:
    summaries = {seed: _summary(record, seed, exit_statuses.get(seed)) for seed in record.seeds}
    log.info("\n%s\n", "\n".join(progress.table(summaries)))
    path = str(record.folder.path)
    if failed := [seed for seed, status in exit_statuses.items() if status and not signalled]:
        logs = ", ".join(str(record.run(seed).log) for seed in failed[:3] if record.run(seed).log.exists())
        log.error(
            "Error: %d of %s did not finish.%s",
            len(failed),
            count(len(summaries), "seed"),
            logs and f" See {logs}",
        )
    if record.unfinished():
        log.info("To continue: %s", how_to_continue(request, path))
    if any(map(record.has_begun, record.seeds)):
        log.info("To see them together: greenroom report %s", shlex.quote(path))
    return signalled or int(bool(failed))


def _summary(record: Record, seed: int, exit_status: int | None) -> dict[str, Any]:
    """A run that was killed, or could not start, has no summary or only that of an earlier start."""
    run = record.run(seed)
    unknown = run.read_status() | {"status": "killed" if run.manifest.exists() else "not started"}
    summary = run.read_summary() or unknown
    if exit_status is None or exit_status == 0 or exit_status > 128:
        return summary
    return summary | {"status": "killed" if exit_status < 0 else FAILED}
