"""The host that `train --shared` starts, when it is killed and when the run is resumed."""

import contextlib
import signal
import socket

from support.processes import ENDLESS, NO_EVAL, free_port, module_of, sets, zoo


def test_a_remote_actor_outlasts_the_host_and_a_move_of_its_port(shell):
    while True:
        with contextlib.suppress(OSError, OverflowError):
            socket.create_server(("127.0.0.1", (port := free_port()) + 100)).close()
            break
    here = ("--listen", f"127.0.0.1:{port}", "--out", "run")
    options = (*ENDLESS, *NO_EVAL, *sets(ppo__batch_steps=32, ppo__epochs=1), "--shared", "--actors", 0)
    train = shell.start("train", *zoo("Counter", delay=0.005), *options, *here)
    actor, run = shell.start("actor", "--learner", train.address), shell.results()
    run.wait_for_updates()
    assert train.handle.endswith(f":{port + 100}")

    (host,) = (each for each in train.descendants() if module_of(each) == "greenroom_simulator.shared")
    host.kill()
    train.wait_for("host failed and is restarting")
    run.wait_for_updates(3)

    train.process.send_signal(signal.SIGTERM)
    train.finish(143)
    with socket.create_server(("127.0.0.1", port + 100)):
        shell.run("train", "--resume", "--steps", run["env_steps"] + 64, *here)
    assert "The run is over: finished" in actor.finish()
