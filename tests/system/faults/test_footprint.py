"""Memory, threads and descriptors do not grow with time, reconnects or a backlog."""

import contextlib
import socket
import threading
from typing import NamedTuple

import psutil

from support.processes import AWKWARD, ENDLESS, module_of, sets, wait_until, zoo
from support.spy import Spy

VAST = f"{AWKWARD}:Vast"


class Footprint(NamedTuple):
    megabytes: float
    threads: int
    descriptors: int


def footprint(process):
    memory = process.memory_info()
    return Footprint((memory.rss - memory.shared) / 1e6, process.num_threads(), process.num_fds())


def assert_flat(process, before, megabytes):
    """Threads that are leaving, and the idle ones of gRPC's pool, are waited for."""
    most = Footprint(before.megabytes + megabytes, before.threads + 4, before.descriptors + 4)
    wait_until(
        lambda: all(now <= limit for now, limit in zip(footprint(process), most, strict=True)),
        lambda: f"{footprint(process)} to come back to {before}",
        60,
    )


def join(shell, learner, address=None):
    """Returns the actor, and the process that does its work."""
    # Each of glibc's arenas keeps some freed memory, so that it would take long to settle with many.
    actor = shell.start("actor", "--learner", address or learner.address, env={"MALLOC_ARENA_MAX": "1"})
    actor.wait_for("Joined")
    return actor, next(each for each in actor.descendants() if "worker" in module_of(each))


@contextlib.contextmanager
def long_step(shell, index):
    (gate := shell.cwd / f"gate-{index}").touch()
    wait_until(gate.with_suffix(".reached").exists)
    yield
    gate.unlink()


def test_neither_a_slow_update_nor_a_long_step_nor_an_endless_episode_builds_a_backlog(shell):
    spy, run = Spy(shell), shell.results()
    settings = sets(env_args__size=25_000, ppo__batch_steps=32, ppo__epochs=1, model__hidden=[32])
    spy.gate(5).touch()
    learner = spy.start(
        "learner", VAST, *ENDLESS, *settings, "--envs-per-actor", 1, "--listen", "127.0.0.1:0"
    )
    workers = [join(shell, learner)[1] for _ in range(2)]
    wait_until(lambda: spy.reached(5))
    before = {each: footprint(each) for each in (psutil.Process(learner.process.pid), *workers)}

    began = run.read_status()["time"]
    wait_until(lambda: run.read_status()["time"] > began + 5)
    assert run.read_status()["queued"] <= 2 * 32
    spy.gate(5).unlink()
    with long_step(shell, 1):
        run.wait_for_updates(30)  # That is 100 MB of observations, and as much of weights.
        for process, earlier in before.items():
            assert footprint(process).megabytes < earlier.megabytes + 50
            assert_flat(process, earlier, 50)


def test_a_5_mb_observation_and_40_mb_of_weights_pass_a_stock_redis_and_a_suspended_actor(
    shell, redis_server
):
    settings = sets(env_args__size=1_250_000, ppo__batch_steps=2, ppo__epochs=1, model__hidden=[6])
    learner = shell.learner(VAST, *ENDLESS, *settings, "--envs-per-actor", 1, "--redis", redis_server.url)
    (steady, _), (actor, worker), run = join(shell, learner), join(shell, learner), shell.results()
    run.wait_for_updates()
    (key,) = redis_server.client.keys()
    assert redis_server.client.strlen(key) >= 40e6

    worker.suspend()
    sent = redis_server.client.info()["total_net_output_bytes"]
    run.wait_for_updates(3)
    assert redis_server.client.info()["total_net_output_bytes"] >= sent + 40e6
    worker.resume()
    steady.kill()
    run.wait_for_updates(3)
    learner.process.terminate()
    assert "Redis failed" not in learner.finish(143)
    assert "restarting" not in actor.output


class Cable:
    """Carries connections to a server, and can cut them."""

    def __init__(self, address):
        host, port = address.split(":")
        self._server, self._ends = (host, int(port)), []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        ends, self._ends = self._ends, []
        for end in ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                ends = self._listener.accept()[0], socket.create_connection(self._server)
                self._ends += ends
                for source, sink in (ends, ends[::-1]):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=(source, sink), daemon=True).start()

    def _carry(self, source, sink):
        with source, contextlib.suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)


def test_a_thousand_reconnects_and_an_evaluators_visit_leave_nothing_behind(shell, redis_server):
    env = zoo("Counter", delay=0.002)
    learner = shell.learner(
        *env,
        *ENDLESS,
        *sets(ppo__batch_steps=64, ppo__epochs=1, model__hidden=[256, 256]),
        "--envs-per-actor",
        1,
        "--redis",
        redis_server.url,
    )
    run = shell.results()
    with contextlib.closing(Cable(learner.address)) as cable:
        actor, worker = join(shell, learner, cable.address)

        def reconnect(times):
            for _ in range(times):
                joins = actor.log.read_bytes().count(b"Joined")
                cable.cut()
                wait_until(lambda: actor.log.read_bytes().count(b"Joined") > joins, pause=0.002)  # noqa: B023
            run.wait_for_updates(2)

        run.wait_for_updates(2)
        before = {each: footprint(each) for each in (psutil.Process(learner.process.pid), worker)}
        reconnect(1000)
        for process, earlier in before.items():
            assert_flat(process, earlier, 16)  # It rises and falls by up to 9. A copy of the weights is 0.3.
        assert "restarting" not in actor.output

        evaluator = shell.start("evaluator", "--learner", learner.address)
        wait_until(lambda: redis_server.client.dbsize() == 2, "the evaluator's own key")
        evaluator.kill()
        wait_until(lambda: redis_server.client.dbsize() == 1, "that key to go")
