"""A bucket in memory, for the many schedules that a server would be too slow for."""

from unittest.mock import patch

from airflow_nextpdf_stream import BucketStateStore, Shelves, StorageError


class MemoryShelf(dict):
    read = dict.get

    def create(self, key, content):
        return key not in self and not self.update({key: content})

    def write(self, key, file):
        self[key] = file.read_bytes()

    def delete(self, key):
        self.pop(key, None)

    def keys(self, prefix, after=""):
        return sorted(key for key in list(self) if key.startswith(prefix) and key > after)

    def fetch(self, key, file):
        if key not in self:
            raise StorageError(f"there is no {key}")
        file.write_bytes(self[key])

    def open_state(self, cache):
        with patch.object(Shelves, "_open", lambda *_: self):
            return BucketStateStore("s3://bucket/state", id, cache)
