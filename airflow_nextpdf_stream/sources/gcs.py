"""Sources in Google Cloud Storage."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow_nextpdf_stream.core.errors import SourceError
from airflow_nextpdf_stream.sources.buckets import BucketObject, replaced


class GcsReader:
    """A ``BucketReader`` on a ``google.cloud.storage.Client``, which itself resumes a download that breaks off."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def find(self, bucket: str, key: str) -> BucketObject | None:
        with _translated(f"gs://{bucket}/{key}", "storage.objects.get"):
            blob = self._client.bucket(bucket).get_blob(key)
        return None if blob is None else BucketObject(bucket, key, blob.size, str(blob.generation))

    def under(self, bucket: str, prefix: str) -> Iterator[BucketObject]:
        with _translated(f"gs://{bucket}/{prefix}", "storage.objects.list"):
            for blob in self._client.list_blobs(bucket, prefix=prefix):
                yield BucketObject(bucket, blob.name, blob.size or 0, str(blob.generation))

    def read(self, source: BucketObject, start: int, length: int) -> bytes:
        from google.api_core.exceptions import NotFound

        uri = f"gs://{source.bucket}/{source.key}"
        blob = self._client.bucket(source.bucket).blob(source.key, generation=int(source.version))
        with _translated(uri, "storage.objects.get"):
            try:
                # Raw, because GCS ignores the range when it unpacks an object stored with Content-Encoding: gzip.
                content = blob.download_as_bytes(start=start, end=start + length - 1, raw_download=True, checksum=None)
            except NotFound:
                raise replaced(uri) from None
        return bytes(content)


@contextmanager
def _translated(uri: str, permission: str) -> Iterator[None]:
    """The SDK's own messages are left out, because they can quote a token or a proxy's password."""
    from google.api_core.exceptions import GoogleAPIError
    from google.auth.exceptions import GoogleAuthError
    from urllib3.exceptions import HTTPError

    try:
        yield
    except (GoogleAPIError, GoogleAuthError, HTTPError, OSError) as error:
        advice = {403: f"allow {permission}", 404: "check the bucket's name"}.get(
            getattr(error, "code", 0), "check the credentials and the network, and run again"
        )
        raise SourceError(f"{uri} cannot be read ({type(error).__name__}); {advice}") from None
