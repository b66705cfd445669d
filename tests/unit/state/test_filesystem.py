import errno
import os
import shutil
from datetime import UTC, datetime

import pytest

from airflow_nextpdf_stream import FencedError, FilesystemStateStore, SettingsError, StateError, open_state
from airflow_nextpdf_stream.testing.state import commit, offsets, save, start


@pytest.fixture
def root(tmp_path):
    (tmp_path / "state").mkdir()
    return tmp_path / "state"


@pytest.fixture
def machine(root, tmp_path):
    def open_on(name):
        (tmp_path / name).mkdir(exist_ok=True)
        return FilesystemStateStore(root, tmp_path / name)

    return open_on


def test_a_folder_that_does_not_exist_is_not_taken_for_an_empty_one(tmp_path):
    with pytest.raises(SettingsError, match="mount or create it"):
        open_state(tmp_path / "unmounted")


def no_links(source, target):
    raise OSError(errno.ENOTSUP, "not supported")


@pytest.mark.parametrize("link", [no_links, shutil.copyfile])
def test_a_mount_without_atomic_create_is_refused(root, monkeypatch, link):
    monkeypatch.setattr(os, "link", link)
    with pytest.raises(SettingsError, match="atomically"):
        open_state(root)


def test_pruned_events_leave_the_folder(root, machine):
    def holding(text):
        return [path for path in root.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]

    with machine("a") as store:
        [event] = save(store, start(store), commit(1)).events
        store.mark_delivered([event.event_id])
        assert holding(event.event_id)
        store.prune(datetime(2030, 1, 1, tzinfo=UTC))
    assert not holding(event.event_id)
    with machine("b") as store:
        assert [output.offset for output in store.all_outputs()] == [1]


def test_a_paused_writer_cannot_use_a_number_that_a_snapshot_has_freed(machine, monkeypatch):
    with machine("a") as old, machine("b") as new:
        writer, link = start(old), os.link

        def fall_behind(*paths):
            monkeypatch.undo()
            save(new, start(new, token="second"), commit(2))
            new.compact()
            link(*paths)

        monkeypatch.setattr(os, "link", fall_behind)
        with pytest.raises(FencedError):
            save(old, writer, commit(1))
        assert offsets(old) == [2]
    with machine("c") as reader:
        assert offsets(reader) == [2]


@pytest.mark.parametrize("snapshot", [False, True])
@pytest.mark.parametrize("written_since", [0, 1, 2])
def test_a_cache_that_is_ahead_of_a_restored_folder_is_rebuilt(root, machine, tmp_path, snapshot, written_since):
    with machine("a") as store:
        writer = start(store)
        shutil.copytree(root, tmp_path / "backup")
        save(store, writer, commit(9))
    shutil.rmtree(root)
    (tmp_path / "backup").rename(root)
    expected = list(range(1, written_since + 1))
    with machine("b") as store:
        for offset in expected:
            save(store, writer, commit(offset))
        if snapshot:
            store.compact()
    with machine("a") as store:
        assert offsets(store) == expected


@pytest.mark.parametrize(("damage", "cause"), [(os.unlink, "missing"), (lambda path: os.truncate(path, 10), "damaged")])
def test_a_lost_record_is_not_passed_over(root, machine, damage, cause):
    with machine("a") as store:
        writer = start(store)
        save(store, writer, commit(1))
        save(store, writer, commit(2))
    damage(root / "records/0/2")
    with pytest.raises(StateError, match=f"record 2 .* {cause}"):
        machine("b")


def test_records_go_on_across_folders_and_a_finished_run_compacts_them(root, machine, monkeypatch):
    monkeypatch.setattr("airflow_nextpdf_stream.state.log.record_folder._PER_FOLDER", 4)
    monkeypatch.setattr("airflow_nextpdf_stream.state.log.store._SNAPSHOT_AFTER_RECORDS", 10)
    with machine("a") as store:
        writer = start(store)
        for offset in range(1, 11):
            save(store, writer, commit(offset))
        store.finish(writer, store.status("nightly").shards[0].progress, "now")
        save(store, writer, commit(11))
    assert sorted(path.name for path in root.glob("[rs]*/**/*") if path.is_file()) == ["12.db", "13"]
    with machine("b") as store:
        assert offsets(store) == list(range(1, 12))
