"""A run's documents as a print file or a ZIP, with an index."""

import os
import random
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from airflow_nextpdf_stream.aftercare.bundles.building import drafted
from airflow_nextpdf_stream.aftercare.bundles.choosing import Choice, LeftOut, in_pages
from airflow_nextpdf_stream.aftercare.bundles.handover import Handover, OvertakenError
from airflow_nextpdf_stream.aftercare.bundles.place import Place
from airflow_nextpdf_stream.aftercare.bundles.request import BundleError, Request
from airflow_nextpdf_stream.aftercare.listing import uri_of
from airflow_nextpdf_stream.core.clock import Clock, SystemClock
from airflow_nextpdf_stream.core.errors import SettingsError
from airflow_nextpdf_stream.core.outbox import Attempt
from airflow_nextpdf_stream.core.scratch import scratch_database
from airflow_nextpdf_stream.objects.shelves import Shelves

if TYPE_CHECKING:
    from airflow_nextpdf_stream.state.sql.consumers import Consumer
    from airflow_nextpdf_stream.state.sql.store import Ledger

__all__ = ["Bundle", "BundleError", "bundle_documents"]


class Bundle(msgspec.Struct, frozen=True):
    documents: int
    files: list[str]
    """Their URIs. The last is the index. There are none if a consumer has nothing to take."""
    left_out: dict[LeftOut, int] = {}
    """Counts the documents that were asked for and are not in it, by the reason."""
    is_repeat: bool = False
    """The same request has made these files before, and nothing has been written now."""

    def owed(self, allow_dead_letters: bool = False) -> int:
        """Counts the documents that were left out and that somebody still has to see to."""
        reasons: list[LeftOut] = ["parked"] if allow_dead_letters else ["parked", "undecided", "disputed"]
        return sum(self.left_out.get(reason, 0) for reason in reasons)

    def __str__(self) -> str:
        counts = "".join(f" {reason}={count}" for reason, count in sorted(self.left_out.items()))
        return f"bundle: documents={self.documents}{counts}" + " (made before, and not written again)" * self.is_repeat


def bundle_documents(
    state: "Ledger",
    shelves: Shelves,
    run_id: str,
    to: str | os.PathLike[str],
    *,
    sort: str | Sequence[str] | None = None,
    where: Mapping[str, Any] | None = None,
    duplex: bool = False,
    max_pages: int | None = None,
    allow_dead_letters: bool = False,
    consumer: str | None = None,
    unreached: str | None = None,
    clock: Clock | None = None,
) -> Bundle:
    """Bundles in source order, unless ``sort`` names values of the metadata. No file is published until all are built.

    With ``consumer``, it takes only what that consumer has not had, and records it. With ``unreached``, it takes only
    what that other consumer has passed over, parked or seen bounce.
    """
    request = Request(
        run_id=run_id,
        uri=uri_of(to),
        sort=(sort,) if sort and isinstance(sort, str) else tuple(sort or ()),
        where=dict(where or {}),
        duplex=duplex,
        max_pages=max_pages,
        consumer=consumer,
        unreached=unreached,
    )
    _check_run(state, run_id, allow_dead_letters)
    state.check_names([*request.where, *request.sort])
    if unreached:
        state.consumer(unreached, create=False)
    place = Place(shelves, request.uri)
    place.check_index_is_free(place.look())
    if consumer is None:
        return _bundle(state, shelves, request, None)
    clock = clock or SystemClock()
    outbox = _print_consumer(state, consumer, run_id)
    handover = Handover(outbox, shelves, clock)
    while True:
        handover.settle()
        _pass_over_the_rest(state, outbox, run_id)
        try:
            return _bundle(state, shelves, request, handover)
        except OvertakenError:
            clock.sleep(random.random())  # Two that have made way for each other must not meet again.


def _check_run(ledger: "Ledger", run_id: str, allow_dead_letters: bool) -> None:
    if (status := ledger.status(run_id)) is None:
        raise SettingsError(f"{ledger} has no run {run_id!r}; 'nextpdf-stream status' lists its runs")
    if allow_dead_letters or (status.finished and not status.open_dead_letters):
        return
    problem = "is not finished"
    if status.open_dead_letters:
        problem = f"has open dead letters ({status.open_dead_letters:,})"
    elif status.shard_count > 1:
        problem += ": each of its shards must have read all of the same source"
    raise BundleError(f"the run {run_id} {problem}; complete it, or set allow_dead_letters (--allow-dead-letters)")


def _print_consumer(ledger: "Ledger", name: str, run_id: str) -> "Consumer":
    try:
        outbox = ledger.consumer(name, create=False)
    except SettingsError:
        outbox = ledger.consumer(name, run_id=run_id)
    outbox.bind("print")  # This comes first, or a mail consumer that was named by mistake would get the run to send.
    outbox.enrol(run_id)
    return outbox


def _pass_over_the_rest(ledger: "Ledger", outbox: "Consumer", run_id: str) -> None:
    """Keeps the events that no bundle can ever take, such as those of dead letters, from staying pending for good."""
    for page in in_pages(outbox.deliveries(run_id, "pending")):
        current = ledger.current_documents([it.uri for it in page if it.uri])
        standing = {document.event_id for document in current.values()}
        rest = [it for it in page if not (it.event.event_id in standing or it.claimed_by or it.unconfirmed)]
        outbox.record([Attempt(it.event.event_id, "passed", 0, "it announces no current document") for it in rest])


def _bundle(ledger: "Ledger", shelves: Shelves, request: Request, handover: Handover | None) -> Bundle:
    place = Place(shelves, request.uri)
    with scratch_database() as database:
        choice = Choice(ledger, request, database)
        left_out = dict(choice.left_out)
        if handover and not choice:
            found = place.look()
            marks = list(found.own.values())
            if marks and found.has_index and all(mark.request == request.digest for mark in marks):
                return Bundle(marks[0].documents, place.uris([*found.own, place.index]), left_out, is_repeat=True)
            place.check_free(found, (), has_consumer=True)
            place.clear(found)
            return Bundle(0, [], left_out)
        with drafted(choice, request, shelves) as draft:
            uris = place.uris([*draft.spans, place.index])
            for uri in ledger.outputs(uris):
                raise SettingsError(f"{uri} is a published document; give the bundle another name")
            if handover:
                handover.publish(draft, choice.event_ids(), place)
            else:
                place.check_free(found := place.look(), draft.spans, has_consumer=False)
                place.clear(found, keep=draft.spans)
                for name, file in draft.files():
                    place.write(name, file)
                place.write(place.index, draft.index)
        return Bundle(len(choice), uris, left_out)
