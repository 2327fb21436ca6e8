"""Asks a learner or a simulator host how it is doing. `proto/` documents the messages."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Inquiry:
    pass


@dataclass(frozen=True)
class Status:
    json: str
