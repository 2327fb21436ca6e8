"""The settings: those in which runs differ, and those that they share."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from greenroom._commands.report import legend
from greenroom._commands.report.markup import Content, note, table, tag
from greenroom._commands.report.reading.run import Run

Key = tuple[str, ...]


def differences(runs: Sequence[Run]) -> Content:
    known = [run for run in runs if run.settings]
    if len(known) < 2:
        return None
    rows: list[list[Content]] = [
        [".".join(key), *map(_cell, known, values)]
        for key, values in _by_key(known).items()
        if not _agree(values)
    ]
    if not rows:
        return note("The runs have the same settings.")
    return tag("div.card", table(["", *map(legend.name, known)], rows, "code.runs"))


def shared(runs: Sequence[Run]) -> Content:
    groups: defaultdict[str, list[list[Content]]] = defaultdict(list)
    for key, values in _by_key([run for run in runs if run.settings]).items():
        if _agree(values):
            group, rest = (key[0], key[1:]) if len(key) > 1 else ("general", key)
            groups[group].append([".".join(rest), _shown(values[0])])
    cards = [tag("div.card", tag("h3", name), table([], rows, "code")) for name, rows in groups.items()]
    return tag("div.columns", cards) if cards else None


def _cell(run: Run, value: object) -> Content:
    """It names its run for a narrow screen, where the columns are stacked."""
    return legend.name(run), tag("small", "not set") if value is None else tag("span", _shown(value))


def _by_key(runs: Sequence[Run]) -> dict[Key, list[Any]]:
    """Each run's value. TOML has no null, so None means that a run lacks the key."""
    flat = [dict(_leaves((), run.settings)) for run in runs]
    return {key: [each.get(key) for each in flat] for settings in flat for key in settings}


def _leaves(key: Key, value: object) -> Iterator[tuple[Key, object]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves((*key, name), inner)
    elif key == ("sources",) and isinstance(value, list):
        for index, source in enumerate(value):
            yield from _leaves((*key, str(index)), source)
    else:
        yield key, value


def _agree(values: Sequence[object]) -> bool:
    # 60 is 60.0, and nan is nan.
    return all(each == values[0] or _shown(each) == _shown(values[0]) for each in values)


def _shown(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
