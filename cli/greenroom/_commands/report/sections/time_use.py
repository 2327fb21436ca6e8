"""Where each role's time went, from the trees of timers.json, whatever their timers are called."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from greenroom._commands.report import legend
from greenroom._commands.report.figures import percent, span
from greenroom._commands.report.markup import Content, Html, note, tag
from greenroom._commands.report.reading.run import Run
from greenroom._commands.report.reading.values import as_dict, as_number

_BESIDE = "Beside the learner"  # Its timers run only while there is work.
_ROLES = {"learner": "Learner", "actor": "Actors", "evaluator": "Evaluators", "background": _BESIDE}
_WAIT = "wait"
_LEAST_OTHER = 0.001  # Of its parent. Below it, `self` is only the cost of timing.


@dataclass(frozen=True)
class Part:
    name: str
    seconds: float
    calls: float = 0
    idle: bool = False
    parts: tuple["Part", ...] = ()

    @property
    def idle_seconds(self) -> float:
        return self.seconds if self.idle else sum(part.idle_seconds for part in self.parts)


def read_tree(name: str, node: dict[str, Any], idle: bool = False) -> Part:
    """Work comes before waiting, and the larger first. What its children leave of a node is "other"."""
    parts = [
        read_tree(
            "idle" if key == _WAIT else f"waiting for {key}" if idle and name == "idle" else key,
            as_dict(child),
            idle or key == _WAIT,
        )
        for key, child in as_dict(node.get("children")).items()
    ]
    parts = sorted((part for part in parts if part.seconds > 0), key=lambda part: -part.seconds)
    inner = sum(part.seconds for part in parts)
    seconds = max(as_number(node.get("total")) or 0, inner)
    if parts and seconds - inner > _LEAST_OTHER * seconds:
        parts.append(Part("other", seconds - inner, idle=idle))
    parts.sort(key=lambda part: part.idle)
    return Part(name, seconds, as_number(node.get("count")) or 0, idle, tuple(parts))


def section(runs: Sequence[Run]) -> Content:
    blocks: list[Content] = []
    for run in runs:
        roles = (read_tree(_ROLES.get(role, role), as_dict(tree)) for role, tree in run.timers.items())
        if cards := [_card(role) for role in roles if role.seconds > 0]:
            blocks += [legend.heading(run, runs), tag("div.grid.three.top", cards)]
    explanation = "A role's time is summed over its processes. Hatched time is idle."
    return [blocks, note(explanation)] if blocks else None


def _card(role: Part) -> Html:
    summary = (
        f"{span(role.seconds)} of work, on its other threads."
        if role.name == _BESIDE
        else f"Idle for {percent(role.idle_seconds / role.seconds)} of {span(role.seconds)}."
    )
    caption = tag("figcaption", tag("b", role.name), tag("span", summary))
    whole, rows, start = [], list[Html](), 0.0
    for index, part in enumerate(role.parts):
        whole.append(_bar(part, start, role.seconds, legend.colour(index)))
        rows += _rows(part, start, role.seconds, legend.colour(index), 0)
        start += part.seconds
    return tag("figure.card.time", caption, tag("div.track.whole", whole), rows)


def _rows(part: Part, start: float, total: float, colour: str, depth: int) -> Iterator[Html]:
    """Each bar lies under the stretch of its parent's that it is a part of."""
    each = f"{span(part.seconds / part.calls)} each" if part.calls > 1 else span(part.seconds)
    yield tag(
        "div.timer" + ".inner" * bool(depth),
        tag("span", part.name, style=f"padding-left:{min(depth, 5) * 0.9:g}em"),
        tag("small", each),
        tag("span", percent(part.seconds / total)),
        tag("div.track", _bar(part, start, total, colour)),
    )
    for inner in part.parts:
        yield from _rows(inner, start, total, colour, depth + 1)
        start += inner.seconds


def _bar(part: Part, start: float, total: float, colour: str) -> Html:
    place = f"left:{start / total:.2%};width:{part.seconds / total:.2%}"
    title = f"{part.name}: {span(part.seconds)}"
    if part.idle:
        return tag("i.idle", style=place, title=title)
    return tag("i", style=f"{place};background:{colour}", title=title)
