"""The bottleneck that a real run names. Each set-up holds however busy the machine is."""

import os
import re
import shutil
import sys

from support.processes import ENDLESS, NO_EVAL, ROOT, sets, zoo


def test_the_agents_of_one_simulator_are_not_counted_as_simulators(shell):
    (shell.cwd / "slow.py").write_text(
        "import time\nfrom swarm import Swarm\n"
        "class Slow(Swarm):\n"
        "    def step(self, actions):\n"
        "        time.sleep(0.2)\n"
        "        return super().step(actions)\n"
    )
    shutil.copy(ROOT / "examples" / "swarm.py", shell.cwd)
    small = sets(env_args__foragers=30, ppo__batch_steps=512, ppo__epochs=1, model__hidden=[8])
    verdict = shell.train("slow.py:Slow", "--shared", "--steps", 1500, *small, *NO_EVAL)["verdict"]
    assert verdict["bottleneck"] == "simulator"
    assert max(map(int, re.findall(r"(\d+) instances", verdict["advice"]))) <= 4


def test_another_program_that_fills_the_cores_is_named(shell):
    on_one_core = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)))
    encoder = shutil.copy(shutil.which("sh"), shell.cwd / "encoder")
    for _ in range(3):
        shell.program(*on_one_core, encoder, "-c", "while :; do :; done")
    train = ("train", *zoo("Busy"), *ENDLESS, *NO_EVAL, *sets(ppo__batch_steps=16, envs_per_actor=1))
    learner = shell.program(*on_one_core, sys.executable, "-P", "-m", "greenroom", *train)
    learner.wait_for(r"Other programs \(.*encoder.*\) use [\d.]+ of this machine's 1 core, so actors wait")
