"""What an expert would write instead of this product: a process pool that renders and writes.

There is no fsync, state, event or check for an object that exists. To a bucket, each process uploads from its own
threads while it renders, so that no document crosses a pipe. boto3 reads the endpoint from AWS_ENDPOINT_URL.
"""

import argparse
import itertools
import multiprocessing
import os
import tempfile
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import cache
from pathlib import Path

import msgspec

from tests.benchmarks.peers.renderers import MAKERS

decode = msgspec.json.Decoder(float_hook=Decimal).decode


def write_to_folder(documents, folder):
    make_folder = cache(lambda path: os.makedirs(path, exist_ok=True))
    for key, pdf in documents:
        path = os.path.join(folder, key)
        make_folder(os.path.dirname(path))
        with open(path, "wb") as file:
            file.write(pdf)


def write_to_bucket(documents, url, threads):
    import boto3
    from botocore.config import Config

    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    config = Config(max_pool_connections=threads, request_checksum_calculation="when_required")
    client = boto3.client("s3", config=config)
    # Waiting for "100 Continue" costs a round trip an upload.
    client.meta.events.register("before-sign.s3.PutObject", lambda request, **_: request.headers.__delitem__("Expect"))
    uploads = deque()
    with ThreadPoolExecutor(threads) as pool:
        for key, pdf in documents:
            name = f"{prefix.rstrip('/')}/{key}".lstrip("/")
            uploads.append(
                pool.submit(client.put_object, Bucket=bucket, Key=name, Body=pdf, ContentType="application/pdf")
            )
            if len(uploads) > 4 * threads:
                uploads.popleft().result()
        for upload in uploads:
            upload.result()


def work(options, index):
    """Take every n-th line, which needs no queue."""
    with tempfile.TemporaryDirectory() as scratch, open(options.jobs, "rb") as lines:
        render = MAKERS[options.kind](Path(scratch))
        jobs = map(decode, itertools.islice(lines, index, None, options.workers))
        documents = ((job["output"], render(job["data"], job.get("locale", "en-US"))) for job in jobs)
        if options.destination.startswith("s3://"):
            write_to_bucket(documents, options.destination, options.threads)
        else:
            write_to_folder(documents, options.destination)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.peers", description=__doc__)
    parser.add_argument("kind", choices=MAKERS)
    parser.add_argument("jobs", help="a JSONL file of invoice jobs")
    parser.add_argument("destination", help="a folder, or s3://bucket/prefix")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--threads", type=int, default=16, help="uploads at once, for each worker")
    options = parser.parse_args()
    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=work, args=(options, index)) for index in range(options.workers)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return int(any(worker.exitcode for worker in workers))


if __name__ == "__main__":
    raise SystemExit(main())
