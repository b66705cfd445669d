"""Sources in S3."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

from airflow_nextpdf_stream.core.clock import Clock, RetryPolicy, SystemClock
from airflow_nextpdf_stream.core.errors import SettingsError, SourceError
from airflow_nextpdf_stream.core.targets import is_directory_bucket
from airflow_nextpdf_stream.sources.buckets import BucketObject, replaced

_OF_THE_BUCKET = ("RequestPayer", "ExpectedBucketOwner")
_OF_AN_OBJECT = ("SSECustomerAlgorithm", "SSECustomerKey", "SSECustomerKeyMD5")
_BODY_RETRIES = RetryPolicy(max_attempts=6)


class S3Reader:
    """A ``BucketReader`` on a boto3 client."""

    def __init__(
        self, client: Any, clock: Clock | None = None, *, source_args: Mapping[str, Any] | None = None
    ) -> None:
        self._client = client
        self._args = dict(source_args or {})
        if not self._args.keys() <= {*_OF_THE_BUCKET, *_OF_AN_OBJECT}:
            raise SettingsError(f"source_args for s3:// are {', '.join((*_OF_THE_BUCKET, *_OF_AN_OBJECT))}")
        self._clock = clock or SystemClock()

    def find(self, bucket: str, key: str) -> BucketObject | None:
        with _translated(f"s3://{bucket}/{key}", "s3:GetObject"):
            try:
                head = self._client.head_object(Bucket=bucket, Key=key, **self._args)
            except self._client.exceptions.ClientError as error:
                if _status(error) == 404:
                    return None
                raise
        return BucketObject(bucket, key, head["ContentLength"], head["ETag"])

    def under(self, bucket: str, prefix: str) -> Iterator[BucketObject]:
        if is_directory_bucket(bucket):  # A directory bucket lists only whole folders.
            prefix = prefix[: prefix.rfind("/") + 1]
        arguments = {name: value for name, value in self._args.items() if name in _OF_THE_BUCKET}
        with _translated(f"s3://{bucket}/{prefix}", "s3:ListBucket"):
            for page in self._client.get_paginator("list_objects_v2").paginate(
                Bucket=bucket, Prefix=prefix, **arguments
            ):
                for entry in page.get("Contents", ()):
                    yield BucketObject(bucket, entry["Key"], entry["Size"], entry["ETag"])

    def read(self, source: BucketObject, start: int, length: int) -> bytes:
        from botocore.exceptions import BotoCoreError
        from urllib3.exceptions import HTTPError

        uri = f"s3://{source.bucket}/{source.key}"
        broken = (BotoCoreError, HTTPError)

        def fetch() -> bytes:
            with closing(self._body(uri, source, f"bytes={start}-{start + length - 1}")) as body:
                return bytes(body.read())

        try:
            # boto3 repeats a request that fails, but not one whose body breaks off.
            return _BODY_RETRIES.call(fetch, lambda error: isinstance(error, broken), self._clock)
        except broken:
            tries = _BODY_RETRIES.max_attempts
            raise SourceError(f"{uri} broke off {tries} times; check the network and run again") from None

    def _body(self, uri: str, source: BucketObject, span: str) -> Any:
        with _translated(uri, "s3:GetObject"):
            try:
                reply = self._client.get_object(
                    Bucket=source.bucket, Key=source.key, Range=span, IfMatch=source.version, **self._args
                )
            except self._client.exceptions.ClientError as error:
                if _status(error) in (404, 412, 416):
                    raise replaced(uri) from None
                raise
        if reply["ETag"].strip('"') != source.version.strip('"'):  # Not every S3 look-alike honours If-Match.
            reply["Body"].close()
            raise replaced(uri)
        return reply["Body"]


def _status(error: Any) -> int:
    return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))


@contextmanager
def _translated(uri: str, permission: str) -> Iterator[None]:
    """The SDK's own messages are left out, because they can quote an access key or a proxy's password."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except ClientError as error:
        advice = {
            400: "give any customer's key in source_args",
            403: f"check the name and the credentials, and allow {permission}",
            404: "check the bucket's name",
        }
        code = error.response.get("Error", {}).get("Code")
        raise SourceError(f"{uri} cannot be read ({code}); {advice.get(_status(error), 'run again')}") from None
    except BotoCoreError as error:
        raise SourceError(
            f"{uri} cannot be read ({type(error).__name__}); check the name, the credentials and the endpoint"
        ) from None
