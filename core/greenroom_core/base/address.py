"""Network addresses, and who may listen on them."""

import ipaddress
import os
import re
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from greenroom_core.base.errors import UsageError
from greenroom_core.base.text import read_unicode

HANDLE = "sim://"
UNITY = "unity://"
UNITY_EDITOR = f"{UNITY}editor"
_FORM = re.compile(r"(?:\[(?P<v6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]*)):(?P<port>\d{1,5})")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads host:port. Without a host it is loopback."""
        found = _FORM.fullmatch(text.strip())
        if not found or int(found["port"]) > 65535:
            raise UsageError(f"{text!r} is not an address. Write host:port, such as 127.0.0.1:7000.")
        return cls(found["v6"] or found["host"] or "127.0.0.1", int(found["port"]))

    @property
    def loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def from_here(self) -> "Address":
        """Where a process on this machine reaches a server that listens on this address."""
        return Address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host), self.port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def read_token() -> str:
    """The shared secret, or "" if there is none."""
    if token := os.environ.get("GREENROOM_TOKEN", "").strip():
        return token
    if not (path := os.environ.get("GREENROOM_TOKEN_FILE")):
        return ""
    try:
        token = read_unicode(Path(path)).strip()
    except OSError as error:
        raise UsageError(f"Cannot read GREENROOM_TOKEN_FILE, {path}: {error.strerror}.") from None
    except UnicodeError:
        raise UsageError(f"GREENROOM_TOKEN_FILE names {path}, which is not UTF-8 text.") from None
    if not token:
        raise UsageError(f"GREENROOM_TOKEN_FILE names {path}, which is empty.")
    return token


def read_simulator_token() -> str:
    """A simulator may have a secret of its own, or with an empty GREENROOM_SIM_TOKEN none."""
    own = os.environ.get("GREENROOM_SIM_TOKEN")
    return read_token() if own is None else own.strip()


def is_handle(env: str) -> bool:
    return env.lower().startswith(HANDLE)


def is_unity(env: str) -> bool:
    return env.lower().startswith(UNITY)


def is_unity_editor(env: str) -> bool:
    return env.lower() == UNITY_EDITOR


def parse_handle(handle: str) -> Address:
    if not (is_handle(handle) and _FORM.fullmatch(address := handle[len(HANDLE) :].rstrip("/"))):
        raise UsageError(f"{handle!r} is not a simulator's handle. Write sim://host:port.")
    return Address.parse(address).from_here()


def bind(address: Address, remedy: str = "Choose another address") -> socket.socket:
    try:
        found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
        family, *_, first = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        return socket.create_server(first, family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise UsageError(f"Cannot listen on {address}: {cause}. {remedy}.") from None


def vacant_port(host: str) -> int:
    with bind(Address(host, 0)) as vacant:
        return int(vacant.getsockname()[1])


def check_exposure(address: Address, token: str, *, insecure: bool) -> None:
    if not (address.loopback or token or insecure):
        raise UsageError(
            f"Listening on {address} would let anyone on the network in. Set GREENROOM_TOKEN to the same "
            "secret on every machine, or pass --insecure if you trust the network."
        )
