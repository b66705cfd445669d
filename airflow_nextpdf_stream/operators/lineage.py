"""A stream's input and output, under OpenLineage's names."""

from typing import Any

from airflow_nextpdf_stream.core.targets import split_bucket


def lineage(source: object, destination: str) -> Any:
    """Only the OpenLineage provider asks for this, so it is installed."""
    from airflow.providers.openlineage.extractors import OperatorLineage

    inputs = [_dataset(source)] if isinstance(source, str) else []
    return OperatorLineage(inputs=inputs, outputs=[_dataset(destination)])


def _dataset(location: str) -> Any:
    from openlineage.client.event_v2 import Dataset

    scheme, found, rest = location.removeprefix("file://").partition("://")
    if not found:
        return Dataset("file", scheme)
    bucket, key = split_bucket(rest)
    return Dataset(f"{scheme}://{bucket}", key.rstrip("/") or "/")
