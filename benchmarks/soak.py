"""A long run whose workers come and go. It exits 1 if anything that lasts has grown."""

import argparse
import contextlib
import itertools
import json
import re
import sys
import tempfile
import time
import urllib.request
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil
import redis

from greenroom_core.base.address import Address, vacant_port
from greenroom_core.wire.client import inquire
from greenroom_core.wire.services import LEARNER
from harness import ENVIRONMENT, ENVS, GREENROOM, module_of

ENV = f"{ENVS}:Waiting"
SETTINGS = """
steps = 1_000_000_000
model.hidden = [16]
checkpoint.every_seconds = 10
ppo = {{ batch_steps = 16, epochs = 1 }}
eval = {{ env = "{handle}", episodes = 1, max_steps = 4 }}
sources = [
    {{ name = "own", env = "{env}", env_args.median = 0.1, envs_per_actor = 2 }},
    {{ name = "hosted", env = "{handle}" }},
]
"""
TEMPORARY_WORKERS, TURN_SECONDS = 2, 4.0
# In turns. A freeze outlasts the keepalive, and kills are too far apart to make a worker give up.
FREEZE_EVERY, FREEZE_FOR, KILL_EVERY, EVALUATOR_EVERY = 10, 3, 15, 7
EARLY, LATE = (0.2, 0.4), (0.8, 1.0)  # As shares of the run.
# How far a late median may lie above an early one. The counts vary with who is connected just then.
SLACK = {"MB": 2.0, "threads": 2, "descriptors": 4, "keys": 1, "files": 1, "lines": 4, "kB": 1.0}


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder, self.scratch = folder, folder / "tmp"
        self.scratch.mkdir()
        self._started: list[psutil.Popen] = []
        self._numbers = itertools.count()

    def start(self, *command: str) -> psutil.Popen:
        with self._log(next(self._numbers)).open("wb") as log:
            environment = ENVIRONMENT | {"TMPDIR": str(self.scratch), "GREENROOM_TOKEN": ""}
            process = psutil.Popen(command, cwd=self.folder, stdout=log, stderr=log, env=environment)
        self._started = [*(each for each in self._started if each.poll() is None), process]
        process.log = Path(log.name)
        return process

    def greenroom(self, *arguments: str) -> psutil.Popen:
        return self.start(*GREENROOM, *arguments)

    def close(self) -> None:
        for process in reversed(self._started):
            kill(process)

    def _log(self, number: int) -> Path:
        return self.folder / f"output-{number}.log"


def kill(process: psutil.Popen) -> None:
    if process.poll() is None:
        for each in [process, *reversed(process.children(recursive=True))]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


def said(process: psutil.Popen, pattern: str) -> str:
    while not (found := re.search(pattern, process.log.read_text())):
        if process.poll() is not None:
            sys.exit(f"{' '.join(process.args)} ended:\n{process.log.read_text()[-3000:]}")
        time.sleep(0.1)
    return found[1]


def children(process: psutil.Process) -> dict[str, psutil.Process]:
    """By the last part of their module's name."""
    return {module_of(child).rpartition(".")[2]: child for child in process.children()}


class Soak:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        port = vacant_port("127.0.0.1")
        server = cluster.start("redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "")
        said(server, "(Ready) to accept")
        self._redis = redis.Redis("127.0.0.1", port)
        anywhere = "127.0.0.1:0"
        host = cluster.greenroom("simulator", ENV, "--listen", anywhere, "--env-arg", "median=0.05")
        handle = said(host, r"The handle is (\S+)\n")
        (cluster.folder / "soak.toml").write_text(SETTINGS.format(env=ENV, handle=handle))
        options = ("--listen", anywhere, "--metrics", anywhere, "--redis", f"redis://127.0.0.1:{port}")
        learner = cluster.greenroom("learner", "soak.toml", "--out", "run", *options)
        self._address = said(learner, r"Listening on (\S+)\.\n")
        self._metrics = said(learner, r"Metrics are at (\S+)\n")
        self._learner, self._temporary = learner, deque[psutil.Popen]()
        workers = {
            "actor": self._actor("own"),
            "hosted actor": self._actor("hosted"),
            "evaluator": self._evaluator(),
        }
        for worker in workers.values():
            said(worker, "(Joined)")
        self._restarted = self._actor("own")  # Its worker is killed again and again.
        said(self._restarted, "(Joined)")
        self.permanent: dict[str, psutil.Process] = {"learner": learner, "redis": server, "host": host}
        self.permanent["simulator"] = children(host)["launched_instance"]
        self.permanent |= {name: children(worker)["worker"] for name, worker in workers.items()}
        self.permanent |= {"actor's parent": self._restarted, "reaper": children(self._restarted)["reaper"]}

    def _actor(self, source: str) -> psutil.Popen:
        return self._cluster.greenroom("actor", "--learner", self._address, "--source", source)

    def _evaluator(self) -> psutil.Popen:
        return self._cluster.greenroom("evaluator", "--learner", self._address)

    def disturb(self, turn: int) -> None:
        """One worker joins and another leaves. Now and then, one that stays is frozen or loses its child."""
        if len(self._temporary) == TEMPORARY_WORKERS:
            said(leaving := self._temporary.popleft(), "(Joined)")
            if turn % 2:
                kill(leaving)
            else:
                leaving.terminate()
                leaving.wait()
        source = "own" if turn % 3 else "hosted"
        self._temporary.append(self._actor(source) if turn % EVALUATOR_EVERY else self._evaluator())
        if turn % FREEZE_EVERY == 1:
            self.permanent["hosted actor"].suspend()
        elif turn % FREEZE_EVERY == 1 + FREEZE_FOR:
            self.permanent["hosted actor"].resume()
        if turn % KILL_EVERY == 0:  # At once too, since the parent loads gRPC to report its first death.
            children(self._restarted)["worker"].kill()

    def sample(self) -> Iterator[tuple[str, str, float]]:
        for name, process in self.permanent.items():
            if not process.is_running() or process.status() == psutil.STATUS_ZOMBIE:
                sys.exit(f"The {name} has died. The learner said:\n{self._learner.log.read_text()[-3000:]}")
            memory = process.memory_info()
            yield name, "MB", (memory.rss - memory.shared) / 1e6  # Pages of files come and go with the cache.
            yield name, "threads", process.num_threads()
            yield name, "descriptors", process.num_fds()
        yield "redis", "keys", self._redis.dbsize()
        yield "temporary folder", "files", len(list(self._cluster.scratch.iterdir()))
        run = self._cluster.folder / "run"
        yield "run folder", "files", len(list(run.rglob("[!.]*")))
        for name in ("status.json", "timers.json"):
            yield name, "kB", (run / name).stat().st_size / 1e3 if (run / name).exists() else 0
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self._metrics) as page:
            yield "Prometheus", "lines", len(page.readlines())
        inquire(LEARNER, Address.parse(self._address), "")

    def finish(self) -> str:
        """Says how much was done."""
        self._learner.terminate()
        self._learner.wait()
        run, log = self._cluster.folder / "run", self._learner.log.read_text()
        summary = json.loads((run / "summary.json").read_text())
        scores = (run / "metrics.jsonl").read_text().count('"kind": "eval"')
        return (
            f"{summary['updates']:,} updates, {scores:,} scores, {log.count(' joined with '):,} joins, "
            f"{summary['env_steps']:,} steps trained on and {summary['steps_lost']:,} lost"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    seconds = 60 * parser.parse_args().minutes
    samples = defaultdict[tuple[str, str], list[tuple[float, float]]](list)
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Cluster(Path(folder))) as cluster:
        soak, started = Soak(cluster), time.monotonic()
        for turn in itertools.count():
            due = time.monotonic() + TURN_SECONDS
            soak.disturb(turn)
            time.sleep(max(0, due - time.monotonic()))
            share = (time.monotonic() - started) / seconds
            for name, unit, value in soak.sample():
                samples[name, unit].append((min(share, 1), value))
            if share >= 1:
                break
        print(f"{seconds / 60:g} minutes: {soak.finish()}. Early and late medians:")

    grown, rows = [], defaultdict[str, list[str]](list)
    for (name, unit), values in samples.items():
        early, late = (median(v for at, v in values if low <= at <= high) for low, high in (EARLY, LATE))
        rows[name].append(f"{early:.4g} to {late:.4g} {unit}")
        grown += [f"{name} ({unit})"] * (late > early + SLACK[unit])
    for name, figures in rows.items():
        print(f"  {name:17}{', '.join(figures)}")
    if grown:
        sys.exit(f"These have grown: {', '.join(grown)}.")


if __name__ == "__main__":
    main()
