"""A TCP relay, which stands for the network between a client and one port of a server."""

import contextlib
import socket
import threading


class Relay(contextlib.AbstractContextManager):
    """It listens on `port` of 127.0.0.2, and leads to the same port of 127.0.0.1."""

    HOST = "127.0.0.2"

    def __init__(self, port):
        self.connections = self.bytes = 0
        self._port, self._ends = port, []
        self._listener = socket.create_server((self.HOST, port))
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Breaks the connections so far."""
        while self._ends:
            with contextlib.suppress(OSError), self._ends.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_):
        self._ends.append(self._listener)
        self.cut()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self._port))
                self.connections += 1
                self._ends += near, far
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                self.bytes += len(data)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
