"""How a stream begins: the protocol version, and each end's proof that it holds the token."""

import hmac
from dataclasses import dataclass
from typing import Literal

PROTOCOL = 1
NONCE_BYTES = 16


@dataclass(frozen=True)
class Hello:
    protocol: int
    nonce: bytes


@dataclass(frozen=True)
class Challenge:
    nonce: bytes


@dataclass(frozen=True)
class Proof:
    mac: bytes

    def matches(self, other: object) -> bool:
        return isinstance(other, Proof) and hmac.compare_digest(self.mac, other.mac)


def prove(side: Literal["client", "server"], token: str, hello: Hello, challenge: Challenge) -> Proof:
    return Proof(hmac.digest(token.encode(), side.encode() + hello.nonce + challenge.nonce, "sha256"))
