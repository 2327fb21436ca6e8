import os

import psutil

from support.processes import ENDLESS, NO_EVAL, sets, wait_until


def test_on_a_crowded_core_every_step_comes_from_the_final_policy(shell):
    small = sets(actors=1, envs_per_actor=16, stepping="together", ppo__batch_steps=1024)
    learner, run = (
        shell.start("train", "Pendulum-v1", *ENDLESS, *NO_EVAL, *small, "--out", "run"),
        shell.results(),
    )
    run.wait_for_updates()
    others = [shell.program("sh", "-c", "while :; do :; done") for _ in range(3)]
    for process in [
        *learner.descendants(),
        *(psutil.Process(each.process.pid) for each in (learner, *others)),
    ]:
        process.cpu_affinity([max(os.sched_getaffinity(0))])

    def lags():
        return [line["policy_lag"] for line in run.updates()[-8:]]

    run.wait_for_updates(8)
    wait_until(lambda: max(lags()) < 0.002, lags)
