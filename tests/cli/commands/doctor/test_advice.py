"""Made-up figures throughout."""

import shlex
from dataclasses import replace

import pytest

from greenroom._commands.doctor import hardware
from greenroom._commands.doctor.env.advice import Advice, MachineShare, advise
from greenroom._commands.doctor.env.command import train_command
from greenroom._commands.doctor.install import speed_check
from greenroom._commands.doctor.install.reference import Reference
from greenroom._commands.doctor.install.speed import Speed
from greenroom._commands.doctor.install.speed_check import Conditions, compare, expect
from greenroom._commands.doctor.install.trial import Trial
from greenroom_actor.jobs.check_env.findings import Cost, EnvFacts
from greenroom_core.settings.load import parse_assignments

REFERENCE = Reference("a made-up machine", 100, 1e6, 60_000, 40_000, 1.0)
SAME, QUARTER = Speed(100, 1e6), Speed(25, 0.25e6)
SHARE = MachineShare(cores=8, free_memory=16 * 10**9, speed=SAME, learner_rate=50_000)
IDLE = Conditions(2, 0.0, 2, None, {}, bytecode_cached=True, compiled=True)


@pytest.fixture(autouse=True)
def made_up_reference(monkeypatch):
    monkeypatch.setattr(speed_check, "REFERENCE", REFERENCE)


def test_a_slow_machine_is_held_to_its_own_speed():
    assert expect(QUARTER, 2) == Trial(pytest.approx(15_000), 4.0)
    assert expect(SAME, 1).steps_per_second == pytest.approx(40_000)
    findings = compare(Trial(14_000, 4.5), QUARTER, IDLE)
    assert [each.text.split(":")[0] for each in findings] == ["Right for this machine"] * 2


def test_a_slow_run_gets_the_causes_that_show_and_no_others():
    seen = Conditions(1, 3.9, 4, 0.5, {"OMP_NUM_THREADS": "8"}, bytecode_cached=False, compiled=True)
    rate, start = compare(Trial(10_000, 10.0), SAME, seen)
    assert (rate.level, start.level) == ("warn", "warn")
    assert rate.text.startswith("4.0 times slower") and start.text.startswith("5.0 times slower")
    assert all(cause in rate.text for cause in ("3.9 of the 4 cores", "quota of 0.5", "OMP_NUM_THREADS=8"))
    assert "bytecode" in start.text and "bytecode" not in rate.text
    rate, start = compare(Trial(10_000, 1.0), SAME, replace(IDLE, cores=16, busy_cores=4.0, allowed_cores=16))
    assert "No cause shows" in rate.text and start.level == "ok"


def test_a_container_s_limits_are_named(tmp_path):
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    (tmp_path / "memory.max").write_text("400000000\n")
    (tmp_path / "memory.current").write_text("1000000\n")
    cores, memory = hardware.describe(hardware.measure(tmp_path))
    assert cores.text.startswith("1 usable") and "a CPU quota allows 0.5" in cores.text
    assert memory.level == "warn" and "399 MB free of 400 MB" in memory.text


@pytest.mark.parametrize(
    ("facts", "actors", "envs", "rate", "reason"),
    [
        (EnvFacts(cost=Cost(2e-6, 0)), 2, 8, 50_000, "learner"),
        (EnvFacts(cost=Cost(0.05, 0)), 8, 1, 159, "computes"),
        (EnvFacts(cost=Cost(0, 0.1)), 8, 64, 5120, "waits"),
        (EnvFacts(cost=Cost(0, 0.1), further_bytes=10**9), 4, 2, 80, "memory"),
        (EnvFacts(cost=Cost(0.01, 0, 8), form="vector"), 8, None, 6210, "its own size"),
        (EnvFacts(cost=Cost(0, 0.1), form="handle", instances=3), 1, 3, 30, "lease"),
        (EnvFacts(cost=Cost(0.1, 0), only_one=True), 1, None, 10, "One instance"),
    ],
)
def test_advice_suits_the_env(facts, actors, envs, rate, reason):
    found = advise(facts, SHARE)
    assert (found.actors, found.envs, found.shared) == (actors, envs, facts.only_one)
    assert found.steps_per_second == pytest.approx(rate, rel=0.02)
    assert reason in found.reason


def test_the_command_keeps_the_settings_that_were_given():
    kept = {"env_args": {"name": "it's", "sizes": [1, 2.5]}, "wrappers": [{"name": "a:B", "on": True}]}
    words = shlex.split(
        train_command("my env.py:make", kept | {"actors": 9}, Advice(2, 4, False, 1, ""), filed_envs=False)
    )
    assert words[:7] == ["greenroom", "train", "my env.py:make", "--actors", "2", "--envs-per-actor", "4"]
    assert parse_assignments(words[8::2], "--set") == kept
