"""Machines as network namespaces, joined by a switch that can lose and delay frames.

The switch is a thread, since not every kernel has netem. TCP meets its faults as it would a real network's.
"""

import contextlib
import heapq
import random
import select
import socket
import subprocess
import threading
import time
from dataclasses import dataclass

_EVERY_PROTOCOL = 3
# With this option a frame comes with a header that says which checksums and splits are still to be done.
_SOL_PACKET, _PACKET_VNET_HDR, _HEADER_BYTES = 263, 15, 10


@dataclass
class Link:
    """Each fault holds in both directions, but a `deaf` machine can still send."""

    loss: float = 0.0
    delay: float = 0.0
    deaf: bool = False
    frames_hit: int = 0


class Network:
    """It must be made in a network namespace of its own. No machine has a route to anywhere else."""

    def __init__(self, folder, machines, seed):
        self._folder, self._rng = folder, random.Random(seed)
        self.links = {name: Link() for name in machines}
        self.addresses = {name: f"10.77.0.{number}" for number, name in enumerate(machines, 1)}
        self._ports = {self._plug_in(name, number): name for number, name in enumerate(machines, 1)}
        self._by_mac = {bytes([2, 0, 0, 0, 0, number]): port for number, port in enumerate(self._ports, 1)}
        threading.Thread(target=self._switch, daemon=True).start()

    def on(self, machine):
        """What to put before a command to run it there."""
        return ["nsenter", f"--net={self._folder / machine}.net"]

    def _plug_in(self, machine, number):
        (home := self._folder / f"{machine}.net").touch()
        subprocess.run(["unshare", f"--net={home}", "true"], check=True)
        peer = f"peer name eth0 address 02:00:00:00:00:{number:02x} netns"
        subprocess.run([*f"ip link add name port{number} up type veth {peer}".split(), home], check=True)
        inside = f"link set lo up\nlink set eth0 up\naddress add {self.addresses[machine]}/24 dev eth0\n"
        subprocess.run([*self.on(machine), "ip", "-batch", "-"], input=inside, text=True, check=True)
        port = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        port.setsockopt(_SOL_PACKET, _PACKET_VNET_HDR, 1)
        port.bind((f"port{number}", _EVERY_PROTOCOL))
        return port

    def _switch(self):
        under_way = []
        while True:
            wait = max(0, under_way[0][0] - time.monotonic()) if under_way else None
            for source in select.select(self._ports, [], [], wait)[0]:
                frame = source.recv(2**17)
                known = self._by_mac.get(frame[_HEADER_BYTES : _HEADER_BYTES + 6])
                for target in [known] if known else self._ports.keys() - {source}:
                    if (delay := self._delay_of(source, target)) is not None:
                        heapq.heappush(under_way, (time.monotonic() + delay, id(target), frame, target))
            while under_way and under_way[0][0] <= time.monotonic():
                *_, frame, target = heapq.heappop(under_way)
                with contextlib.suppress(OSError):  # A full queue drops frames, here as anywhere.
                    target.send(frame)

    def _delay_of(self, *ports):
        """A frame's delay, or None if it is lost. Delays vary, so frames also overtake each other."""
        delay = 0.0
        if (receiver := self.links[self._ports[ports[1]]]).deaf:
            receiver.frames_hit += 1
            return None
        for link in (self.links[self._ports[port]] for port in ports):
            lost = self._rng.random() < link.loss
            link.frames_hit += lost or link.delay > 0
            if lost:
                return None
            delay += link.delay * self._rng.uniform(0.8, 1.2)
        return delay
