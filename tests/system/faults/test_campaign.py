"""A slice of the fault campaign, and proof that its checks can fail. `make campaign` runs all of it."""

import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from campaign import isolation
from campaign.faults import CLOSING, FAULTS, OPENING
from campaign.schedule import assign
from campaign.step_records import StepRecords

SLICE = [
    OPENING,
    "cut-long-actor",
    "redis-old-data",
    "disk-full-kill-actor",
    "term-host",
    "blow-up-host",
    CLOSING,
]


def test_a_run_recovers_from_faults_and_a_planted_bug_is_caught(tmp_path):
    assert (obstacle := isolation.obstacle()) is None, obstacle
    with ThreadPoolExecutor() as pool:  # Runs mostly sleep.
        planted = pool.submit(isolation.run_trial, tmp_path / "planted", 0, [], "train-twice")
        costs, failure = isolation.run_trial(tmp_path / "sound", 0, SLICE)
    assert failure is None, failure
    assert [cost["fault"] for cost in costs] == SLICE
    assert "was trained on twice" in planted.result()[1]


def test_a_seed_fixes_the_faults_and_every_kind_has_its_turn():
    runs = assign(FAULTS, 240, 16, random.Random(1))
    assert runs == assign(FAULTS, 240, 16, random.Random(1)) != assign(FAULTS, 240, 16, random.Random(2))
    times = Counter(name for run in runs for name in run)
    assert times.total() >= 240
    assert min(times[name] for name in FAULTS) >= 2


def records_of(folder, *batches):
    """Envs 1 and 2 took five steps each, of which only env 1's came after time 2. Env 3 is an evaluator's."""
    took = {1: "3 actor 0", 2: "1 actor 0", 3: "1 evaluator 1"}
    (folder / "taken.log").write_text("".join(f"{env} {n} {took[env]}\n" for env in took for n in range(5)))
    lines = ({"time": 4, "learner": 9, "follows": follows, "steps": steps} for follows, steps in batches)
    (folder / "trained.log").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    (records := StepRecords(folder)).catch_up()
    return records


def test_the_records_count_what_a_resume_took_back_and_what_a_dead_env_never_sent(tmp_path):
    records = records_of(tmp_path, (0, [[1, 0], [2, 0]]), (2, [[1, 1], [2, 1]]), (2, [[1, 3]]))
    assert (records.steps, records.lost(since=2), records.unused()) == (3, 2 + 4, 7)


@pytest.mark.parametrize(
    ("second", "complaint"),
    [
        ((0, [[1, 0]]), "trained on twice"),
        ((1, [[1, 5]]), "no env took it"),
        ((1, [[3, 0]]), "of an evaluation"),
        ((2, [[1, 1]]), "weights that have seen 2 steps"),
    ],
)
def test_the_records_refuse(tmp_path, second, complaint):
    with pytest.raises(AssertionError, match=complaint):
        records_of(tmp_path, (0, [[1, 0]]), second)
