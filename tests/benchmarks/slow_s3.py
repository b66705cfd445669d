"""A stand-in for S3 that answers late, like a distant server, and costs the benchmark's cores almost nothing.

    with slow_s3() as url:  # for AWS_ENDPOINT_URL; every bucket exists
        ...
        statistics(url)  # {"objects": 1000, "bytes": 20480000, "PUT": 1002, "HEAD": 0, "GET": 0}

It honours ``If-None-Match: *`` and keeps each object's size and metadata, but not its content. It checks no signature.
It also takes GCS's multipart uploads, for ``STORAGE_EMULATOR_HOST``.
"""

import asyncio
import json
import re
import sys
import urllib.request
from contextlib import contextmanager

from tests.support.servers import free_port, listens, running

_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)")
_METADATA = re.compile(rb"\r\nx-amz-meta-[^\r]*")
_GCS_NAME = re.compile(rb'"name": "([^"]*)"')
_STATISTICS = "/-/statistics"


@contextmanager
def slow_s3(delay_ms=20):
    port = free_port()
    command = [sys.executable, "-m", "tests.benchmarks.slow_s3", str(port), str(delay_ms)]
    with running(command, lambda: listens(port), cwd=__file__.rsplit("/", 3)[0]):
        yield f"http://127.0.0.1:{port}"


def statistics(url):
    with urllib.request.urlopen(url + _STATISTICS, timeout=60) as reply:
        return json.load(reply)


def _reply(status, body=b"", *, headers=b"", length=None):
    return b"HTTP/1.1 %s%s\r\nContent-Length: %d\r\n\r\n%s" % (status, headers, length or len(body), body)


def _error(status, code):
    return _reply(status, b"<Error><Code>%s</Code><Message>%s</Message></Error>" % (code, code))


# As many headers as S3 sends, since reading them is part of what a client pays.
_HEADERS = {
    "x-amz-id-2": "0" * 76,
    "x-amz-request-id": "0" * 16,
    "Date": "Thu, 01 Jan 2026 00:00:00 GMT",
    "x-amz-server-side-encryption": "AES256",
    "ETag": f'"{0:032}"',
    "x-amz-checksum-crc32": "AAAAAA==",
    "x-amz-checksum-type": "FULL_OBJECT",
    "Server": "slow_s3",
}
_CREATED = _reply(b"200 OK", headers="".join(f"\r\n{name}: {value}" for name, value in _HEADERS.items()).encode())


class _Store:
    def __init__(self):
        self.objects = {}
        self.requests = {"PUT": 0, "HEAD": 0, "GET": 0}

    def answer(self, method, path, headers, size, start):
        if path == _STATISTICS:
            stored = {"objects": len(self.objects), "bytes": sum(size for size, _ in self.objects.values())}
            return _reply(b"200 OK", json.dumps(stored | self.requests).encode())
        self.requests[method] = self.requests.get(method, 0) + 1
        if method == "POST":
            name = _GCS_NAME.search(start)[1]
            if "ifGenerationMatch=0" in path and name in self.objects:
                return _reply(b"412 Precondition Failed", b'{"error": {"message": "Precondition failed"}}')
            self.objects[name] = size, b""
            return _reply(b"200 OK", b'{"name": "%b", "selfLink": "%b"}' % (name, b"0" * 800))
        found = self.objects.get(path)
        if method == "PUT":
            if found and b"\r\nif-none-match: *" in headers:
                return _error(b"412 Precondition Failed", b"PreconditionFailed")
            self.objects[path] = size, b"".join(_METADATA.findall(headers))
            return _CREATED
        if method == "HEAD":
            return _reply(b"200 OK", headers=found[1], length=found[0]) if found else _reply(b"404 Not Found")
        if method == "GET" and not found:
            return _error(b"404 Not Found", b"NoSuchKey")
        return _error(b"501 Not Implemented", b"NotImplemented")


class _Connection(asyncio.Protocol):
    def __init__(self, store, delay):
        self._store, self._delay = store, delay
        self._head = self._start = b""
        self._request = None
        self._awaited = 0

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        if self._request:
            self._awaited -= len(data)
            self._start += data[: 1024 - len(self._start)]
        else:
            self._read_head(data)
        if self._request and self._awaited <= 0:
            asyncio.get_running_loop().call_later(
                self._delay, self._send, self._store.answer(*self._request, self._start)
            )
            self._request = None

    def _read_head(self, data):
        self._head += data
        end = self._head.find(b"\r\n\r\n")
        if end < 0:
            return
        method, path, headers = self._head[:end].split(b" ", 2)
        headers = headers.lower()
        size = int(length[1]) if (length := _LENGTH.search(headers)) else 0
        self._request = method.decode(), path.decode(), headers, size
        self._start = self._head[end : end + 1024]
        self._awaited, self._head = end + 4 + size - len(self._head), b""
        if b"\r\nexpect: 100-continue" in headers:
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _send(self, reply):
        if not self._transport.is_closing():
            self._transport.write(reply)


async def _serve(port, delay_ms):
    store, loop = _Store(), asyncio.get_running_loop()
    server = await loop.create_server(lambda: _Connection(store, delay_ms / 1000), "127.0.0.1", port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1]), float(sys.argv[2])))
