"""Messages between the pool and a worker, on a socket of their own: what a template prints cannot get in."""

import os
import socket
from typing import TypeVar

import msgspec

_Message = TypeVar("_Message")

_BUFFER_BYTES = 2**20


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        # Room for a batch of results, so that a worker seldom waits for a busy pool to read them.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        self._socket = connection
        self._reader = connection.makefile("rb", _BUFFER_BYTES)

    def send(self, message: object) -> None:
        body = msgspec.msgpack.encode(message, enc_hook=os.fspath)
        self._socket.sendall(len(body).to_bytes(8) + body)

    def receive(self, kind: type[_Message]) -> _Message:
        """Raises ``EOFError`` once the other side is gone, and ``TimeoutError`` if it is silent for too long."""
        return msgspec.msgpack.decode(self._read(int.from_bytes(self._read(8))), type=kind)

    def set_timeout(self, seconds: float) -> None:
        self._socket.settimeout(seconds)

    def close(self) -> None:
        self._reader.close()
        self._socket.close()

    def _read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise EOFError
        return data
