"""A cheaper way to repeat a PUT that boto3 has already made once. The only module that reaches inside botocore.

boto3 spends most of a small PUT on working out the same endpoint, headers and signing scope again. So one PUT is
watched, and later ones copy it with another key and body. They are signed by botocore with the client's current
credentials and sent through the client's own connections, so proxies, certificates and timeouts stay the client's.

There is a shortcut only if it reproduces the watched request, signature included, and nobody has hooked their own
code into the client. Everything else stays with ``put_object``.
"""

import base64
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Self
from urllib.parse import quote, urlsplit

from airflow_nextpdf_stream.storage.buckets import DIGEST_NAME

_DIGEST_HEADER = f"x-amz-meta-{DIGEST_NAME}"
_CHECKSUM_HEADER = "x-amz-checksum-sha256"
_PAYLOAD_HEADER = "x-amz-content-sha256"
_TOKEN_HEADER = "x-amz-security-token"
# Not signed, and not copied: Expect costs a round trip, and the others describe the watched call alone.
_DROPPED_HEADERS = ("expect", "amz-sdk-invocation-id", "amz-sdk-request")
_EVENTS = [
    "provide-client-params",
    "before-parameter-build",
    "before-endpoint-resolution",
    "before-call",
    "request-created",
    "choose-signer",
    "before-sign",
    "before-send",
    "before-parse",
    "response-received",
    "needs-retry",
    "after-call",
]

_this_thread = threading.local()


@dataclass
class Exchange:
    """The last request that the client made for one call, after any redirect, and its answer."""

    signer: Any = None
    signing: Any = None
    request: Any = None
    response: Any = None


def watch(client: Any) -> None:
    """Make ``one_try`` work on this client. Its other users notice nothing."""
    for event, handler in (("before-sign", _see_signing), ("before-send", _see_request), ("needs-retry", _see_answer)):
        client.meta.events.register_first(f"{event}.s3", handler, unique_id=f"{__name__}.{event}")


@contextmanager
def one_try() -> Iterator[Exchange]:
    """Record this thread's call, and keep botocore from repeating it other than to follow a redirect.

    Were it to repeat a create whose reply was lost, it would report the key as taken by someone else.
    """
    _this_thread.exchange = Exchange()
    try:
        yield _this_thread.exchange
    finally:
        _this_thread.exchange = None


def _see_signing(request: Any, request_signer: Any, signature_version: object, **_: Any) -> None:
    if exchange := getattr(_this_thread, "exchange", None):
        exchange.signer = request_signer if signature_version == "s3v4" else None
        exchange.signing = request.context.get("signing", {})


def _see_request(request: Any, **_: Any) -> None:
    if exchange := getattr(_this_thread, "exchange", None):
        exchange.request = request


def _see_answer(response: Any, caught_exception: Exception | None, **_: Any) -> bool | None:
    if not (exchange := getattr(_this_thread, "exchange", None)):
        return None
    if caught_exception:
        raise caught_exception
    exchange.response, parsed = response
    status = parsed.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    return False if status >= 500 or status == 429 else None


def checksum(sha256: str) -> str:
    """The digest as S3 spells it."""
    return base64.b64encode(bytes.fromhex(sha256)).decode()


class Shortcut:
    """PUTs like a watched one: the same bucket, condition and upload arguments."""

    @classmethod
    def learn(cls, client: Any, exchange: Exchange, key: str, data: bytes, sha256: str) -> Self | None:
        from urllib3 import BaseHTTPResponse

        # A mock answers without a connection, and a shortcut would lead around it to the real S3.
        if not (exchange.signer and exchange.response and isinstance(exchange.response.raw, BaseHTTPResponse)):
            return None
        try:
            if _has_foreign_handlers(client):
                return None
            shortcut = cls(client._endpoint.http_session, exchange, key)
            seen = _headers_of(exchange.request)
            copy = shortcut._request(key, data, sha256, seen["x-amz-date"])
        except (AttributeError, KeyError, TypeError, UnicodeError):
            # The request is unusual, or this botocore is built otherwise. That may cost speed, but must not stop a run.
            return None
        return shortcut if (copy.url, copy.headers) == (exchange.request.url, seen) else None

    def __init__(self, connections: Any, exchange: Exchange, key: str) -> None:
        from botocore.auth import SIGNED_HEADERS_BLACKLIST, S3SigV4Auth
        from botocore.awsrequest import AWSPreparedRequest

        self._auth_class, self._request_class = S3SigV4Auth, AWSPreparedRequest
        self._connections = connections
        self._signer = exchange.signer
        self._scope = (
            exchange.signing.get("signing_name", exchange.signer.signing_name),
            exchange.signing.get("region", exchange.signer.region_name),
        )
        self._base = exchange.request.url.removesuffix(quote(key))
        self._host, self._folder = urlsplit(self._base)[1:3]
        self._headers = _headers_of(exchange.request)
        self._headers.pop(_TOKEN_HEADER, None)
        self._unsigned = {*SIGNED_HEADERS_BLACKLIST, "authorization", "content-length"}

    def put(self, key: str, data: bytes, sha256: str) -> int:
        """The answer's HTTP status. Raises what ``put_object`` would if there is no answer."""
        request = self._request(key, data, sha256, time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()))
        response = self._connections.send(request)
        # S3 can fail a write after it has sent "200 OK".
        return 500 if response.status_code == 200 and b"<Error>" in response.content else int(response.status_code)

    def _request(self, key: str, data: bytes, sha256: str, timestamp: str) -> Any:
        # Asking for a signer is what renews credentials that are about to expire.
        credentials = self._signer.get_auth_instance(*self._scope, "s3v4").credentials
        headers = self._headers | {_DIGEST_HEADER: sha256, "content-length": str(len(data)), "x-amz-date": timestamp}
        if _CHECKSUM_HEADER in headers:
            headers[_CHECKSUM_HEADER] = checksum(sha256)
        if headers[_PAYLOAD_HEADER] != "UNSIGNED-PAYLOAD":
            headers[_PAYLOAD_HEADER] = sha256
        if credentials.token:
            headers[_TOKEN_HEADER] = credentials.token
        path = quote(key)
        headers["authorization"] = self._authorization(credentials, self._folder + path, headers)
        return self._request_class("PUT", self._base + path, headers, data, False)

    def _authorization(self, credentials: Any, path: str, headers: dict[str, str]) -> str:
        """Signature Version 4. botocore's ``add_auth`` would hash the body again, and copy the headers twice."""
        signed = sorted(pair for pair in (headers | {"host": self._host}).items() if pair[0] not in self._unsigned)
        names = ";".join([name for name, _ in signed])
        lines = "".join([f"{name}:{' '.join(value.split())}\n" for name, value in signed])
        canonical = f"PUT\n{path}\n\n{lines}\n{names}\n{headers[_PAYLOAD_HEADER]}"
        auth = self._auth_class(credentials, *self._scope)
        dated = SimpleNamespace(context={"timestamp": headers["x-amz-date"]})
        signature = auth.signature(auth.string_to_sign(dated, canonical), dated)
        return f"AWS4-HMAC-SHA256 Credential={auth.scope(dated)}, SignedHeaders={names}, Signature={signature}"


def _headers_of(request: Any) -> dict[str, str]:
    # Raises on anything but ASCII: botocore sends such text as UTF-8, and the connection would send it as Latin-1.
    return {
        name.lower(): value.decode("ascii") if isinstance(value, bytes) else value
        for name, value in request.headers.items()
        if name.lower() not in _DROPPED_HEADERS
    }


def _has_foreign_handlers(client: Any) -> bool:
    """Whether code other than the SDK's takes part in a PUT. It might treat each key differently."""
    registry = client.meta.events._emitter._handlers
    handlers = [handler for event in _EVENTS for handler in registry.prefix_search(f"{event}.s3.PutObject")]
    modules = {getattr(handler, "func", handler).__module__ for handler in handlers}
    # moto hooks into every client of a process that has imported it. When it answers, ``learn`` sees that.
    return any(
        module != __name__ and module.partition(".")[0] not in ("botocore", "boto3", "moto") for module in modules
    )
