from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_nextpdf_stream import (
    OutputObjectKey,
    OutputRejectedError,
    RenderManifest,
    RenderManifestError,
    SettingsError,
)
from airflow_nextpdf_stream.core.config import lane_of
from airflow_nextpdf_stream.core.errors import JobError, UnsafeOutputError
from airflow_nextpdf_stream.core.summary import one_line
from airflow_nextpdf_stream.core.targets import Destination

DOCS = Destination.parse("s3://docs/in")


def test_a_manifest_keeps_its_numbers_exact_through_json():
    line = '{"output":"a.pdf","jobId":"1","template":"t","data":{"price":19.90,"big":123456789012345678901234567890}}'
    manifest = RenderManifest.from_json(line)
    assert manifest.data == {"price": Decimal("19.90"), "big": 123456789012345678901234567890}
    assert manifest.to_json() == line


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ('"pasword": "x"', "pasword"),
        ('"password": ""', "empty"),
        ('"password": 1234', "password"),
        ('"html": "<p>"', "not both"),
        ('"overwrite": "false"', "overwrite"),
        ('"locale": "German"', "de-DE"),
        ('"idempotencyKey": ""', "idempotencyKey"),
        ('"data": []', "data"),
        ('"metadata": {"a": "' + "x" * 20_000 + '"}', "metadata"),
        ('"data": {"a": ' + "[" * 100_000, "deep"),
    ],
    ids=lambda value: value[:20],
)
def test_an_invalid_job_names_its_fault(more, cause):
    with pytest.raises(RenderManifestError, match=cause):
        RenderManifest.from_json(f'{{"output": "a.pdf", "template": "t", {more}}}')


def test_a_manifest_does_not_print_its_secrets():
    assert "secret" not in repr(RenderManifest(output="a", template="t", password="secret", data={"a": "secret"}))


@pytest.mark.parametrize(
    "output",
    [
        "",
        "/a",
        "..",
        "a/../b",
        "a\0",
        "a\nb",
        "a\x7f",
        "a\\b",
        "c:a",
        "s3://docs/inner/a",
        "s3://docs/in/../a",
        "gs://docs/in/a",
    ],
)
def test_unsafe_outputs(output):
    with pytest.raises(UnsafeOutputError):
        DOCS.resolve(output)


@pytest.mark.parametrize("output", ["a/", ".", "é" * 511, ".nextpdf-stream-probe", "a/.NextPDF-stream-staging/b"])
def test_outputs_that_can_never_be_stored(output):
    with pytest.raises(OutputRejectedError):
        DOCS.resolve(output)


@pytest.mark.parametrize("output", ["a/b..c.pdf", "./a//b..c.pdf", "s3://docs/in/a/b..c.pdf"])
def test_one_object_has_one_uri(output):
    assert DOCS.resolve(output).uri == "s3://docs/in/a/b..c.pdf"


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(["a", ".", "..", "/", "s3://", "docs/in", "%2e", " ", "\\"]), max_size=8).map("".join))
def test_no_output_leaves_the_destination(output):
    try:
        uri = DOCS.resolve(output).uri
    except JobError:
        return
    assert uri.startswith("s3://docs/in/")
    assert not {"", ".", ".."} & set(uri.removeprefix("s3://").split("/"))
    assert OutputObjectKey.from_uri(uri).uri == uri


@pytest.mark.parametrize("text", ["s3://", "s3:///a", "s3://key:secret@docs", "s3://docs/../a", "out", "/\udce9"])
def test_wrong_destinations(text):
    with pytest.raises(SettingsError) as refusal:
        Destination.parse(text)
    assert "secret" not in str(refusal.value)


def test_lanes_are_pinned_because_stored_checkpoints_depend_on_them():
    assert [lane_of(f"s3://docs/{name}.pdf") for name in "abc"] == [54, 3262, 12979]


def test_control_characters_are_shown():
    assert one_line("é\x1b[2J\n한") == "é\\x1b[2J\\n한"


def test_empty_html_is_invalid():
    with pytest.raises(RenderManifestError, match="blank page"):
        RenderManifest(output="a.pdf", html=" ")
