"""sumo-rl's single junction, run in this process by libsumo, of which there is only one."""

import os
from pathlib import Path

import pettingzoo.utils

import sumo

os.environ |= {"SUMO_HOME": sumo.SUMO_HOME, "LIBSUMO_AS_TRACI": "1"}
pettingzoo.utils.agent_selector = pettingzoo.utils.AgentSelector  # sumo-rl knows it by its old name.

import sumo_rl  # noqa: E402


def make(seconds=600):
    network = Path(sumo_rl.__file__).parent / "nets" / "single-intersection"
    return sumo_rl.SumoEnvironment(
        str(network / "single-intersection.net.xml"),
        str(network / "single-intersection.rou.xml"),
        single_agent=True,
        num_seconds=seconds,
        reward_fn="queue",
        sumo_warnings=False,
        additional_sumo_cmd="--no-step-log",
    )
