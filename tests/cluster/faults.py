"""Faults for a cluster that runs mixed.toml. Each returns the seconds that it took to recover."""

import time
from datetime import datetime

from compose import host_of
from support.processes import wait_until


def crash(cluster, container):
    """Kills all that is in it, and says when. After `docker kill`, Docker would restart nothing."""
    before = container.attrs["State"]
    cluster.engine.containers.run(
        "greenroom-redis", f"kill -9 {before['Pid']}".split(), entrypoint=["sh", "-c", '"$0" "$@"'],
        user="0", pid_mode="host", network_mode="none", remove=True,
    )  # fmt: skip

    def died():
        container.reload()
        return (ended := container.attrs["State"]["FinishedAt"]) != before["FinishedAt"] and ended

    return datetime.fromisoformat(wait_until(died, f"{container.name} to die")).timestamp()


def _joined_since(status, role, container, moment):
    hostname = container.attrs["Config"]["Hostname"]
    return [w for w in status[role] if host_of(w) == hostname and status["time"] - w["seconds"] > moment]


def _own_actor(cluster):
    worker = next(each for each in cluster.wait_for_actors(3)["actors"] if each["source"] == "own")
    return next(each for each in cluster.containers("actor") if each.id.startswith(host_of(worker)))


def _acts_again(cluster, container, since):
    def acting(now):
        return any(each["env_steps"] for each in _joined_since(now, "actors", container, since))

    return cluster.wait_for_status(acting)["time"] - since


def actor(cluster):
    container = _own_actor(cluster)
    return _acts_again(cluster, container, crash(cluster, container))


def evaluator(cluster):
    died = crash(cluster, container := cluster.one("evaluator"))

    def scoring(now):
        return any(each["scores"] for each in _joined_since(now, "evaluators", container, died))

    return cluster.wait_for_status(scoring)["time"] - died


def simulator(cluster):
    def steps(now):
        return sum(each["env_steps"] for each in now["actors"] if each["source"] == "shared")

    died = crash(cluster, cluster.one("simulator"))
    before = steps(cluster.wait_for_status(lambda now: now["time"] > died + 0.5))
    return cluster.wait_for_status(lambda now: steps(now) > before)["time"] - died


def redis(cluster):
    """It has recovered when it carries the weights again. Training never stops."""
    returns = cluster.logs("actor").count("through Redis again") + len(cluster.containers("actor"))
    died = crash(cluster, cluster.one("redis"))
    wait_until(lambda: cluster.logs("actor").count("through Redis again") >= returns, cluster.logs, pause=0.2)
    return time.time() - died


def learner(cluster):
    died = crash(cluster, cluster.one("learner"))
    status = cluster.wait_for_status(lambda now: now["resumed_at"] and now["env_steps"] > now["resumed_at"])
    return status["time"] - died


def network(cluster):
    """The cut lasts until the learner has evicted the actor, and the time runs from its end."""
    container = _own_actor(cluster)
    link = cluster.engine.networks.get(f"{cluster.name}_default")
    link.disconnect(container)
    cluster.wait_for_status(lambda now: not _joined_since(now, "actors", container, 0))
    link.connect(container)
    return _acts_again(cluster, container, time.time())


FAULTS = (actor, evaluator, simulator, redis, network, learner)


def bring_up(cluster):
    cluster.set(target="mixed.toml", actors=3, simulator="slow.py:Slow")
    cluster.compose("up", "-d")
    cluster.wait_for_actors(3)
    return cluster.wait_for_status(lambda now: now["updates"] and now["evaluators"])
