"""Checks an env's observations and rewards. The pool has already refused what an actor would refuse."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from greenroom_actor.jobs.check_env.findings import Finding, Level
from greenroom_actor.pools.pool import Outcome
from greenroom_core.base.arrays import Array
from greenroom_core.base.text import count
from greenroom_core.spaces import packing
from greenroom_core.spaces.kinds import Box, Space, leaves

_TO_CALL_CONSTANT = 20  # Steps. Fewer that are alike prove nothing.


class ValueChecks:
    def __init__(self, space: Space) -> None:
        self._space = space
        self.steps = self.episodes = 0
        self._truncated = self._broken = self._masked = self._allowed = self._choices = 0
        self._least, self._most = np.inf, -np.inf
        self._first: bytes | None = None
        self._varies = False
        self._found: dict[tuple[str, str], Finding] = {}  # Only the first of each sort.

    @property
    def rewarded(self) -> bool:
        return bool(self._least < 0 or self._most > 0)

    def see(self, observations: Array) -> None:
        if not self._varies:
            self._first = self._first or observations[0].tobytes()
            self._varies = any(row.tobytes() != self._first for row in observations)
        for (path, leaf), view in zip(
            leaves(self._space), packing.views(self._space, observations), strict=True
        ):
            if not isinstance(leaf, Box):
                if odd := packing.outside_space(leaf, view):
                    self._add("FAIL", "Observations", path, f"It gave observation{path}{odd}.")
            elif (bad := ~np.isfinite(view)).any():
                text = f"{_element(path, view, bad)} {self._when}. Training cannot use such steps."
                self._add("FAIL", "Observations", f"finite{path}", text)
            elif (bad := (view < leaf.low) | (view > leaf.high)).any():
                text = (
                    f"{_element(path, view, bad)} {self._when}, outside its space, {leaf}. Training reads "
                    "no bounds, but wrappers may."
                )
                self._add("warn", "Observations", f"bounds{path}", text)

    def see_mask(self, banned: Array | None) -> None:
        if banned is not None:
            self._masked += len(banned)
            self._allowed += int((~banned).sum())
            self._choices = banned.shape[1]

    def see_outcome(self, outcome: Outcome) -> None:
        self.steps += len(outcome.envs)
        self.episodes += int((outcome.terminated | outcome.truncated).sum())
        self._truncated += int(outcome.truncated.sum())
        self._broken += len(outcome.broken)
        finite = np.isfinite(outcome.rewards)
        if not finite.all():
            text = f"A reward is {outcome.rewards[~finite][0]} {self._when}. Training cannot use such steps."
            self._add("FAIL", "Rewards", "finite", text)
        self._least = min(self._least, outcome.rewards[finite].min(initial=np.inf))
        self._most = max(self._most, outcome.rewards[finite].max(initial=-np.inf))
        for seen in outcome.final_observations.values():
            self.see(np.asarray(seen)[None])

    def see_types(self, result: Any) -> None:
        """What a single env's step() returned, before the pool converted it."""
        seen, _, terminated, truncated, info = result
        for name, flag in (("terminated", terminated), ("truncated", truncated)):
            if not isinstance(flag, bool | np.bool_):
                self._add("warn", "Types", name, f"`{name}` is of type {type(flag).__name__}, not bool.")
        if not isinstance(info, Mapping):
            self._add("warn", "Types", "info", f"`info` is of type {type(info).__name__}, not dict.")
        for (path, leaf), value in zip(leaves(self._space), packing.pick(self._space, seen), strict=True):
            if isinstance(leaf, Box) and (dtype := np.asarray(value).dtype) != leaf.dtype:
                lossy = not np.can_cast(float if dtype.kind in "OU" else dtype, leaf.dtype, "same_kind")
                text = f"observation{path} is {dtype}, and is cast to its space's {leaf.dtype}."
                self._add("warn" if lossy else "note", "Types", f"dtype{path}", text)

    def faults(self) -> list[Finding]:
        return list(self._found.values())

    def findings(self, time_limit: int) -> list[Finding]:
        """A finding or more for each topic, well or not."""
        usual = [
            Finding("ok", "Types", "reset() and step() return the right shapes and types."),
            self._observations(),
            self._rewards(),
            self._episodes(time_limit),
            self._masks(),
        ]
        return [
            finding
            for each in usual
            for finding in [fault for fault in self.faults() if fault.topic == each.topic] or [each]
        ]

    def _observations(self) -> Finding:
        if not self._varies and self.steps >= _TO_CALL_CONSTANT:
            return Finding("warn", "Observations", "They never changed, so a policy has nothing to go by.")
        return Finding(
            "ok", "Observations", f"Finite and inside their space, in {count(self.steps, 'step')}."
        )

    def _rewards(self) -> Finding:
        if self._least == self._most == 0:
            text = (
                f"Always zero in {count(self.steps, 'random step')}. A policy learns nothing until it meets "
                "a reward, so if they are this rare, pay for progress too."
            )
            return Finding("warn", "Rewards", text)
        return Finding("ok", "Rewards", f"Finite, from {self._least:g} to {self._most:g}.")

    def _episodes(self, time_limit: int) -> Finding:
        steps = count(self.steps, "step")
        if self.episodes:
            text = f"{self.episodes:,} ended in {steps}, {self._truncated:,} of them truncated."
            return Finding(
                "ok", "Episodes", text + f" {self._broken:,} more were cut off." * bool(self._broken)
            )
        if time_limit:
            return Finding("note", "Episodes", f"None ended in {steps}. Their limit is {time_limit:,}.")
        text = f"None ended in {steps}. If none ever does there are no returns: set max_episode_steps."
        return Finding("warn", "Episodes", text)

    def _masks(self) -> Finding:
        if not self._masked:
            return Finding("ok", "Masks", "None in use.")
        allowed = self._allowed / self._masked
        return Finding("ok", "Masks", f"Never empty. They allow {allowed:.1f} of {self._choices} on average.")

    @property
    def _when(self) -> str:
        return f"at step {self.steps:,}" if self.steps else "after reset()"

    def _add(self, level: Level, topic: str, sort: str, text: str) -> None:
        self._found.setdefault((topic, sort), Finding(level, topic, text))


def _element(path: str, rows: Array, bad: Array) -> str:
    where = np.argwhere(bad)[0].tolist()
    return f"observation{path}{where[1:] or ''} is {rows[tuple(where)]:g}"
