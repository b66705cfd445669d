"""Each state store when it is empty and after a million documents, and memory as the source grows."""

import hashlib
from contextlib import ExitStack
from functools import partial

from tests.benchmarks.slow_s3 import slow_s3
from tests.benchmarks.webhook import slow_receiver
from tests.support import servers
from tests.support.webhook import SECRET

MARKS = 1_000_000
TEMPLATE = 'def render(data):\n    return b"%PDF-1.7 %%EOF"\n'


def history(bench):
    """The million are the smallest PDFs there can be, sent to the S3 stand-in under names in no order."""
    yield ["", "SQLite", "Filesystem", "PostgreSQL"]
    (templates := bench.fresh()).mkdir()
    (templates / "least.py").write_text(TEMPLATE)
    invoices = bench.workload("short", 10_000)

    def folder():
        (path := bench.fresh()).mkdir()
        return path

    def least(count):
        names = (hashlib.sha256(str(number).encode()).hexdigest()[:16] for number in range(bench.scaled(count)))
        return bench.jobs({"template": "least", "output": f"{name[:2]}/{name}.pdf"} for name in names)

    with servers.postgres_server() as cluster, ExitStack() as databases, slow_receiver() as webhook:
        env = {"TMPDIR": str(folder()), "NEXTPDF_STREAM_WEBHOOK_SECRET": SECRET}
        makers = [
            partial(bench.fresh, ".db"),
            folder,
            lambda: databases.enter_context(servers.postgres_database(cluster)),
        ]
        run = partial(bench.run, env=env)

        def fill(jobs, state):
            with slow_s3(delay_ms=0) as url:
                return bench.run(
                    jobs, to="s3://docs", state=state, templates=templates, env=env | {"AWS_ENDPOINT_URL": url}
                )

        stores, tenth, million = [make() for make in makers], least(MARKS / 10), least(MARKS)
        yield [
            f"Main process at {tenth.count:,} jobs, MB",
            *(f"{fill(tenth, make()).main_peak_mb:.0f}" for make in makers),
        ]
        yield [
            f"Main process at {million.count:,} jobs, MB",
            *(f"{fill(million, at).main_peak_mb:.0f}" for at in stores),
        ]

        def on_each(states, *arguments, **more):
            return [bench.command(*arguments, "--state", state, env=env | more) for state in states]

        yield ["`status` on those events, s", *(f"{timing.seconds:.2f}" for timing in on_each(stores, "status"))]
        [cold] = on_each(stores[1:2], "status", TMPDIR=str(folder()))
        yield ["The same on a machine without a cache, s", "", f"{cold.seconds:.2f}", ""]

        timings = bench.medians(
            *(lambda make=make: run(invoices, state=make()) for make in makers),
            *(partial(run, invoices, state=state) for state in stores),
        )
        yield ["Short invoices a second, empty", *(f"{timing.rate:,.0f}" for timing in timings[:3])]
        yield ["The same with those marks stored", *(f"{timing.rate:,.0f}" for timing in timings[3:])]

        states = [make() for make in makers]
        for state in states:
            run(invoices, state=state)
        for name, arguments in (
            ("`verify`, documents", ["verify"]),
            ("`relay` to a 20 ms webhook, events", ["relay", "--to", webhook]),
        ):
            timings = on_each(states, *arguments)
            assert all(f"={invoices.count} " in timing.printed for timing in timings)
            yield [f"{name} a second", *(f"{invoices.count / timing.seconds:,.0f}" for timing in timings)]
