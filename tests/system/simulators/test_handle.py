"""A hosted simulator, used through `greenroom.connect` and through the protocol itself."""

import contextlib
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3 import PPO

import greenroom
from greenroom_core.base.address import parse_handle
from greenroom_core.protocol import sim_messages as m
from greenroom_core.wire.client import Link
from greenroom_core.wire.services import SIMULATOR
from support.processes import DEADLINE, alive, free_port, read_lines, sets, wait_until, zoo


@pytest.fixture
def threads():
    pool = ThreadPoolExecutor()
    yield pool
    pool.shutdown(wait=False)


@pytest.mark.filterwarnings("ignore::UserWarning")  # The checker dislikes CartPole's own infinite bounds.
@pytest.mark.parametrize("env", [["CartPole-v1"], zoo("Echo"), zoo("Camera", render_mode="rgb_array")])
def test_a_handle_passes_gymnasiums_checker(shell, env):
    with greenroom.connect(shell.host(*env).handle) as remote:
        check_env(remote)


def test_a_handle_behaves_as_the_env_does_and_stable_baselines3_trains_on_it(shell):
    with greenroom.connect(shell.host("CartPole-v1").handle) as remote:
        local = gym.make("CartPole-v1")
        assert (remote.observation_space, remote.action_space) == (
            local.observation_space,
            local.action_space,
        )
        for arguments in ({"seed": 5}, {}, {"seed": 1, "options": {"low": 0.01, "high": np.float64(0.02)}}):
            np.testing.assert_equal(remote.reset(**arguments), local.reset(**arguments))
            over = False
            while not over:
                np.testing.assert_equal(remote.step(1), result := local.step(1))
                over = result[2]
        with pytest.raises(gym.error.ResetNeeded):
            remote.step(0)
        remote.reset()
        with pytest.raises(greenroom.UsageError, match=r"not in Discrete\(2\)"):
            remote.step(7)
        model = PPO("MlpPolicy", remote, n_steps=256, n_epochs=1, device="cpu").learn(512)
        assert len(model.ep_info_buffer) > 5


def test_pictures_arrive_also_after_the_last_step(shell):
    handle = shell.host(*zoo("Camera"), "--env-arg", "render_mode=rgb_array").handle
    with greenroom.connect(handle, render_mode="rgb_array") as env:
        env.reset()
        for _ in range(4):
            seen, _, terminated, *_ = env.step([0.5, 0])
            assert seen.dtype == np.uint8
            np.testing.assert_equal(env.render(), seen)
        assert (terminated, env.metadata["render_fps"]) == (True, 12)


def test_clients_take_turns_and_the_host_is_light_and_closes_its_env(shell, log, threads):
    host = shell.host(*zoo("Plant", log=log, length=3))
    with greenroom.connect(host.handle) as first, greenroom.connect(host.handle) as second:
        first.reset()
        waiting = threads.submit(second.reset)
        assert first.reset()[1] == {"episode": 2}
        results = [first.step(0) for _ in range(3)]
        assert [result[0].tolist() for result in results] == [[2, 1], [2, 2], [2, 3]]
        np.testing.assert_equal(results[0][4], {"grid": np.eye(2), "nested": {"ratio": 0.5}, "odd": "{1}"})
        assert waiting.result(DEADLINE)[1] == {"episode": 3}

        processes = [host.process, *host.descendants()]
        assert not any("libtorch" in Path(f"/proc/{each.pid}/maps").read_text() for each in processes)
        host.process.send_signal(signal.SIGTERM)
        assert "Traceback" not in host.finish(143)
        seen, reward, terminated, truncated, info = second.step(0)
        assert (seen.tolist(), reward, terminated, truncated, list(info)) == (
            [3, 0],
            0,
            False,
            True,
            ["simulator_lost"],
        )
    assert [len(read_lines(log, event=event)) for event in ("built", "closed")] == [1, 1]
    assert not any(alive(each.pid) for each in processes)


def test_a_late_or_repeated_step_never_moves_the_simulator(shell, log):
    handle = shell.host(*zoo("Plant", log=log), *sets(simulator__lease_seconds=0.2)).handle
    with contextlib.ExitStack() as stack:
        one, other = (
            stack.enter_context(contextlib.closing(Link(SIMULATOR, parse_handle(handle), ""))) for _ in "12"
        )

        def call(link, message):
            link.send(message)
            return link.receive()

        lease, action = call(one, m.Reset(0)).lease, np.zeros(1, np.int64)
        assert call(one, m.Step(lease, 1, action)).observations.tolist() == [[1, 1]]
        for link, number in ((one, 1), (one, 3), (other, 2)):
            assert isinstance(call(link, m.Step(lease, number, action)), m.Lost)
        assert call(other, m.Reset(0)).lease > lease  # After the limit, since the holder is idle.
        assert call(one, m.Step(lease, 2, action)) == m.Lost("the lease has ended")
    assert len(read_lines(log, event="step")) == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_frozen_holder_loses_its_lease(shell, log, number):
    handle = shell.host(*zoo("Plant", log=log)).handle
    code = f"import greenroom, time; env = greenroom.connect({handle!r}); env.reset(); "
    code += "print('held'); time.sleep(600)"
    holder = shell.program(sys.executable, "-uc", code)
    holder.wait_for("held")
    holder.process.send_signal(number)
    with greenroom.connect(handle) as env:
        assert env.reset()[1] == {"episode": 2}


def test_there_are_as_many_instances_as_asked_for_and_each_knows_its_index(shell, log):
    handle = shell.host(*zoo("Witness", log=log), "--instances", "3").handle
    with contextlib.ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(greenroom.connect(handle)).reset()
    assert sorted(line["index"] for line in read_lines(log, event="built")) == [0, 1, 2]


@pytest.mark.parametrize(
    ("fault", "cause", "shown"),
    [
        ("hang", "the simulator is gone", ["step() did not return in 1 s", "zoo.py"]),
        ("segfault", "the simulator is gone", ["SIGSEGV", "zoo.py"]),
        ("raise", "too hot", ["in overheat"]),
    ],
)
def test_a_simulator_that_fails_is_replaced_and_its_episode_is_truncated(shell, fault, cause, shown):
    host = shell.host(*zoo("Faulty", fault=fault, at=2, once=shell.cwd / "happened"), *sets(timeouts__step=1))
    with greenroom.connect(host.handle) as env:
        env.reset()
        env.step(0)
        seen, _, terminated, truncated, info = env.step(0)
        assert (seen.tolist(), terminated, truncated) == ([1], False, True)
        assert cause in info["simulator_lost"]
        env.reset()
        assert [env.step(0)[2] for _ in range(10)] == [False] * 9 + [True]
    wait_until(lambda: all(text in host.output for text in shown), lambda: host.output)


def test_a_constructor_that_always_raises_ends_the_host(shell):
    assert "the licence server is down" in shell.host(*zoo("Faulty", fault="constructor")).finish(1)


def test_a_client_finds_a_host_that_came_back(shell):
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(greenroom.GreenroomError, match="nothing is listening"):
        greenroom.connect(f"sim://{address}", timeout=0)
    host = shell.host(*zoo("Counter"), listen=address)
    with greenroom.connect(host.handle, timeout=DEADLINE) as env:
        env.reset()
        children = host.descendants()
        host.process.kill()
        wait_until(lambda: not any(alive(child.pid) for child in children))
        assert env.step(0)[3]
        shell.host(*zoo("Counter"), listen=address)
        assert env.reset()[0] == [0]


def test_a_simulator_may_have_a_token_of_its_own(shell, monkeypatch):
    handle = shell.host(
        *zoo("Counter"), env={"GREENROOM_TOKEN": "cluster", "GREENROOM_SIM_TOKEN": "own"}
    ).handle
    monkeypatch.setenv("GREENROOM_TOKEN", "cluster")
    with pytest.raises(greenroom.UsageError, match=r"wrong token.*GREENROOM_SIM_TOKEN"):
        greenroom.connect(handle)
    monkeypatch.setenv("GREENROOM_SIM_TOKEN", "own")
    greenroom.connect(handle).close()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "Name an env"),
        (["CartPol-v1"], "Did you mean"),
        (["CartPole-v1", "--set", "ppo.gamma=0.5"], "ppo means nothing to this host"),
        (["--launch", "./absent"], "Cannot launch"),
        (zoo("vector", mode="SAME_STEP"), "is a vector env"),
    ],
)
def test_bad_usage_is_named(shell, arguments, complaint):
    assert complaint in shell.host(*arguments).finish(2)
