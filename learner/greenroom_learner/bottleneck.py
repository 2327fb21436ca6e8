"""Names the part of the system that sets its pace."""

from typing import Any


def name(learner: dict[str, Any], actors: dict[str, Any]) -> str | None:
    """From the timer trees of the learner and of all actors together."""
    busy, starved = _seconds(learner, "update"), _seconds(learner, "wait", "data")
    if not (busy and actors["total"]):
        return None
    if busy > starved:
        return "learner"
    causes = {
        "env": _seconds(actors, "env"),
        "simulator": _seconds(actors, "simulator") + _seconds(actors, "wait", "lease"),
        "inference": _seconds(actors, "inference") + _seconds(actors, "weights"),
        "network": _seconds(actors, "encode") + _seconds(actors, "wait", "weights"),
    }
    return max(causes, key=lambda cause: causes[cause])


def _seconds(tree: dict[str, Any], *path: str) -> float:
    for part in path:
        tree = tree["children"].get(part, {"total": 0.0, "children": {}})
    return float(tree["total"])
