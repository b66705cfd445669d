"""``nextpdf-stream``, which at its end writes the main process's own CPU seconds and peak memory to a file."""

import atexit
import re
import sys
import time
from pathlib import Path

from airflow_nextpdf_stream.cli import main


def report(path):
    # Not getrusage, whose peak is inherited from the parent.
    status = Path("/proc/self/status")
    peak_kib = re.search(r"VmHWM:\s*(\d+)", status.read_text())[1] if status.exists() else "nan"
    Path(path).write_text(f"{time.process_time()} {peak_kib}")


if __name__ == "__main__":
    atexit.register(report, sys.argv.pop(1))
    main()
