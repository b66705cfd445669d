import json
import os
import shutil
import zipfile
from datetime import UTC, datetime
from io import BytesIO

import pytest
from pypdf import PdfReader, PdfWriter
from pypdf.generic import RectangleObject

from airflow_nextpdf_stream import InMemoryStateStore, SettingsError
from airflow_nextpdf_stream.aftercare.bundling import BundleError
from airflow_nextpdf_stream.core.outbox import Attempt
from airflow_nextpdf_stream.objects.schemes import open_bucket
from airflow_nextpdf_stream.render.pdf.merging import Merger, pages_of
from airflow_nextpdf_stream.sources import SourceOptions
from airflow_nextpdf_stream.sources.stamps import source_stamp
from tests.support.printing import PrintShop, letter, page_of, texts_in
from tests.support.streams import job


@pytest.fixture
def shop(tmp_path):
    with InMemoryStateStore() as state:
        yield PrintShop(state, tmp_path)


@pytest.mark.parametrize(
    "ordered",
    [
        ["Abel", "de Vries", "Émile", "Öhler", "Oswald", "Zander", None],
        ["INV-1", "INV-2", "inv-009", "INV-10"],
        [-10, "-9.5", 0, "1.25", 1.5, "01067", 9000, "9000a", "10115", "9" * 20, "1" + "0" * 20],
    ],
)
def test_documents_are_sorted_as_people_do(shop, ordered):
    shop.run([letter(str(n), key=value) for n, value in reversed(list(enumerate(ordered)))])
    shop.bundle(sort="key")
    assert shop.texts() == [str(n) for n in range(len(ordered))]


def test_a_second_name_orders_the_ties_of_the_first(shop):
    shop.run([letter("x", zip=2, name="A"), letter("y", zip="1", name="B"), letter("z", zip="01", name="A")])
    shop.bundle(sort=["zip", "name"])
    assert shop.texts() == ["z", "y", "x"]


@pytest.mark.parametrize("how", [{"where": {"emial": ""}}, {"sort": "emial"}, {"unreached": "emial"}])
def test_a_mistyped_name_is_an_error(shop, how):
    shop.run([letter("x", email="x@example.com")])
    with pytest.raises(SettingsError, match="emial"):
        shop.bundle(consumer="print", **how)
    assert (shop.names(), len(shop.state.consumers())) == ([], 1)


def test_a_bundle_removes_its_own_stale_files_and_no_others(shop):
    shop.run([letter(text, kind="post") for text in "wxyz"])
    shop.bundle("a-007.pdf")
    shop.bundle(max_pages=1)
    zipfile.ZipFile(shop.folder / "a.zip", "w").close()
    shutil.copy(shop.folder / "a-001.pdf", shop.folder / "a-008.pdf")
    (shop.folder / "a-009.pdf").write_bytes(page_of("mine"))
    (shop.folder / "a.index.csv").unlink()
    others = ["a-007.index.csv", "a-007.pdf", "a-008.pdf", "a-009.pdf", "a.index.csv", "a.zip"]
    shop.bundle(max_pages=2)
    assert shop.names() == ["a-001.pdf", "a-002.pdf", *others]
    assert shop.texts("a-002.pdf") == ["y", "z"]
    shop.bundle(where={"kind": "mail"})
    assert (shop.names(), shop.index()) == (others, [])


@pytest.mark.parametrize("consumer", [None, "print"])
@pytest.mark.parametrize(
    ("first", "how", "second"), [("a.pdf", {}, "a.zip"), ("a.pdf", {"max_pages": 1}, "a.zip"), ("a.zip", {}, "a.pdf")]
)
def test_a_bundle_does_not_take_the_index_of_the_other_kind(shop, first, how, second, consumer):
    shop.run([letter("x"), letter("y")])
    made = shop.bundle(first, **how)
    before = shop.names(), shop.index(), shop.state.consumers()
    with pytest.raises(SettingsError, match=r"would replace its index, a\.index\.csv"):
        shop.bundle(second, consumer=consumer)
    assert (shop.names(), shop.index(), shop.state.consumers()) == before
    for uri in made.files[:-1]:
        (shop.folder / os.path.basename(uri)).unlink()
    assert shop.bundle(second, consumer=consumer).documents == 2


def test_a_zip_does_not_take_the_index_of_an_unmarked_print_file(shop):
    shop.run([letter("x")])
    shop.bundle()
    with (shop.folder / "a.pdf").open("wb") as file:
        (merger := Merger(file)).add(pages_of(page_of("old"), "a.pdf"), even=False)
        merger.finish()
    with pytest.raises(SettingsError, match="would replace its index"):
        shop.bundle("a.zip")


def test_a_print_file_does_not_take_the_index_of_an_unmarked_zip(shop):
    shop.run([letter("x")])
    shop.bundle("a.zip")
    with zipfile.ZipFile(shop.folder / "a.zip", "w") as packed:
        packed.writestr("x.pdf", page_of("x"))
    with pytest.raises(SettingsError, match="would replace its index"):
        shop.bundle()


def test_the_unmarked_file_of_an_earlier_release_is_removed_if_its_index_lists_it(shop):
    shop.run([letter("x")])
    shop.bundle(max_pages=1)
    for name in "a-001.pdf", "a-002.pdf":
        with (shop.folder / name).open("wb") as file:
            (merger := Merger(file)).add(pages_of(page_of("old"), name), even=False)
            merger.finish()
    shop.bundle()
    assert shop.names() == ["a-002.pdf", "a.index.csv", "a.pdf"]


def test_a_consumers_bundle_in_a_bucket_replaces_a_plain_one_and_is_then_kept(shop, moto_client, moto_bucket):
    shop = PrintShop(shop.state, shop.folder.parent, lambda scheme: moto_client)
    shop.run([letter(text) for text in "xy"])
    shop.bundle(to := f"s3://{moto_bucket}/post/a.pdf", max_pages=1)
    made, again = (shop.bundle(to, consumer="print") for _ in range(2))
    assert (again.files, again.is_repeat) == (made.files, True)
    keys = [it["Key"] for it in moto_client.list_objects_v2(Bucket=moto_bucket)["Contents"]]
    assert (keys, texts_in(shop.shelves.read(to))) == (["post/a.index.csv", "post/a.pdf"], ["x", "y"])


def test_the_earlier_page_of_a_job_that_now_fails_is_not_printed(shop):
    shop.run([letter("x"), letter("y")])
    shop.run([letter("x"), letter("edited", "y.pdf")])
    assert (shop.bundle(allow_dead_letters=True).left_out, shop.texts()) == ({"disputed": 1}, ["x"])


def test_a_resent_document_goes_into_no_other_persons_bundle(shop):
    shop.run([letter("x", who="ada"), letter("y", who="bo")])
    shop.bundle(consumer="print", where={"who": "ada"})
    shop.state.consumer("print").resend(f"file://{shop.folder.parent}/out/x.pdf")
    shop.bundle("b.pdf", consumer="print", where={"who": "bo"})
    shop.bundle("c.pdf", consumer="print")
    assert (shop.texts("b.pdf"), shop.texts("c.pdf")) == (["y"], ["x"])


def test_rows_that_left_and_pages_of_other_jobs_are_left_out(shop):
    jobs = [letter("ada", "1.pdf", who="ada"), letter("bo", who="bo"), letter("cy", who="cy")]
    shop.run(jobs)
    shop.run(jobs[:2])
    shop.run([letter("eve", "1.pdf", who="eve")], "later", overwrite=True)
    assert shop.bundle().left_out == {"left": 1, "replaced": 1}
    assert shop.texts() == ["bo"]
    assert [shop.bundle(where={"who": who}).documents for who in ("ada", "eve")] == [0, 0]


def test_the_metadata_that_stands_chooses_and_is_listed(shop):
    shop.run([letter("x", email="old@example.com")])
    shop.run([letter("x", email="")], "corrected")
    shop.bundle(where={"email": ""})
    assert [json.loads(row["metadata"]) for row in shop.index()] == [{"email": ""}]


def test_a_document_whose_edit_is_a_dead_letter_is_held_back(shop):
    shop.run([letter("x", street="Old"), letter("y")])
    shop.run([letter("moved", "x.pdf", street="New")], "later")
    made = shop.bundle(consumer="print")
    assert (shop.texts(), made.left_out, made.owed()) == (["y"], {"disputed": 1}, 1)


def test_a_consumer_gets_each_revision_once_whichever_run_has_it(shop):
    shop.run([letter("x", to="a"), letter("y", to="b")])
    shop.bundle(consumer="print", where={"to": "a"})
    shop.run([letter("x", to="a"), letter("y", to="b"), letter("z")], "again")
    shop.bundle("b.pdf", "again", consumer="print")
    shop.run([job("x.pdf", "x2", overwrite=True), letter("z"), letter("other", "y.pdf", to="c")], "corrected")
    shop.bundle("c.zip", "corrected", consumer="print", allow_dead_letters=True)
    assert (shop.texts(), shop.texts("b.pdf")) == (["x"], ["y", "z"])
    assert zipfile.ZipFile(shop.folder / "c.zip").namelist() == ["x.pdf"]
    assert list(shop.state.consumer("print").deliveries(status="pending")) == []


@pytest.mark.parametrize(
    "how",
    [
        {"consumer": "print", "run_id": "later"},
        {"consumer": "print", "run_id": "empty"},
        {"consumer": "archive"},
        {},
        {"name": "a.zip"},
    ],
)
def test_nothing_replaces_a_consumers_bundle_until_it_is_moved_away(shop, how):
    for run_id, texts in {"nightly": "x", "later": "y", "empty": "x"}.items():
        shop.run([letter(text) for text in texts], run_id)
    shop.bundle(consumer="print")
    with pytest.raises(BundleError, match="earlier bundle"):
        shop.bundle(**how)
    assert shop.printed() == {"x": 1}
    (shop.folder / "a.pdf").unlink()
    made = shop.bundle(**how)
    assert made.documents == (how.get("run_id") != "empty")
    assert shop.names() == sorted(map(os.path.basename, made.files))


def test_unreached_takes_what_the_other_consumer_has_given_up(shop):
    statuses = ["sent", "passed", "parked", "bounced", "pending"]
    shop.run([letter(status) for status in statuses])
    mail = shop.state.consumer("mail", run_id="nightly")
    events = dict(zip(statuses, (it.event.event_id for it in mail.deliveries()), strict=True))
    mail.record([Attempt(event_id, status) for status, event_id in events.items()])
    made = shop.bundle(consumer="print", unreached="mail")
    assert (shop.texts(), made.left_out) == (["passed", "parked", "bounced"], {"undecided": 1})
    mail.record([Attempt(events["pending"], "parked")])
    assert shop.bundle("b.pdf", consumer="print", unreached="mail").owed() == 0
    assert shop.texts("b.pdf") == ["pending"]


def test_a_mail_consumer_takes_no_bundle(shop):
    shop.run([letter("x")])
    (mail := shop.state.consumer("mail", since=datetime(2999, 1, 1, tzinfo=UTC))).bind("mail")
    with pytest.raises(SettingsError, match="mail"):
        shop.bundle(consumer="mail")
    assert list(mail.deliveries()) == []


@pytest.mark.parametrize(("rotation", "trim"), [(0, [1, 2, 97, 196]), (90, [2, 3, 196, 99]), (270, [4, 1, 198, 97])])
def test_the_trim_box_is_kept_on_the_upright_page(rotation, trim):
    page = (writer := PdfWriter(clone_from=BytesIO(page_of("x")))).pages[0]
    page.mediabox, page.trimbox = RectangleObject([-9, -9, 91, 191]), RectangleObject([-8, -7, 88, 187])
    page.rotate(rotation)
    writer.write(original := BytesIO())
    (merger := Merger(merged := BytesIO())).add(pages_of(original.getvalue(), "x"), even=True)
    merger.finish()
    assert [list(page.trimbox) for page in PdfReader(merged).pages] == [trim] * 2


def test_a_source_in_a_bucket_is_stamped_by_its_objects_versions(moto_client, moto_bucket):
    def stamp_with(key, body):
        moto_client.put_object(Bucket=moto_bucket, Key=key, Body=body)
        source = f"s3://{moto_bucket}/*.jsonl"
        return source_stamp(source, SourceOptions(), lambda scheme: open_bucket(scheme, lambda _: moto_client))

    first = stamp_with("a.jsonl", b"1")
    assert stamp_with("notes.txt", b"1") == first
    assert len({first, stamp_with("a.jsonl", b"2"), stamp_with("b.jsonl", b"2")}) == 3


def test_a_pipe_is_not_read_for_a_stamp(tmp_path):
    os.mkfifo(tmp_path / "jobs")
    assert source_stamp(tmp_path / "jobs", SourceOptions(), None) is None
