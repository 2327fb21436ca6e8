"""`greenroom.connect`."""

from typing import Any

import gymnasium as gym

from greenroom_core.base.address import read_simulator_token
from greenroom_core.base.errors import UsageError
from greenroom_core.envs.handle import Handle
from greenroom_core.envs.handle_env import HandleEnv


def connect(handle: str, *, timeout: float = 10.0, render_mode: str | None = None) -> gym.Env[Any, Any]:
    """The simulator behind `sim://host:port`, as an env that any library can use.

    `reset` waits for a lease, and the episode's end returns it. A lost lease or simulator is a truncation,
    with the cause in `info["simulator_lost"]`.

    `timeout` is how long to wait for a host that cannot be reached, now or later. The host decides the render
    mode; giving one here only checks it.
    """
    client = Handle(handle, read_simulator_token())
    client.connect_seconds = timeout
    try:
        env = HandleEnv(client)
        if render_mode not in (None, env.render_mode):
            raise UsageError(
                f"{handle} renders {env.render_mode or 'nothing'}. Host it with --env-arg "
                f"render_mode={render_mode}."
            )
    except BaseException:
        client.close()
        raise
    return env
