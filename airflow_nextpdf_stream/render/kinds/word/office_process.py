"""The process that LibreOffice runs in: ``python office_process.py LIBRARY FOLDER MEMORY_BYTES READABLE...``.

LibreOffice is loaded as a library, by the stable part of its C interface, LibreOfficeKit, so it listens on nothing.
Each line on stdin holds the options of a PDF export, and has ``FOLDER/document.docx`` converted to ``document.pdf``.
The answer is one line on stdout, which is empty unless that failed. This file imports only the standard library.
"""

import ctypes
import os
import re
import resource
import select
import shutil
import signal
import struct
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

# The places of functions in LibreOfficeKitClass and LibreOfficeKitDocumentClass, which both begin with their size.
_GET_ERROR, _LOAD_WITH_OPTIONS = 3, 4
_DESTROY, _SAVE_AS = 1, 2
_SPARE_BYTES = 8 * 2**20
_CRASHES = (signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV, signal.SIGTRAP)

# From linux/landlock.h and linux/prctl.h. The system calls have these numbers on every common processor.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_READ_FILE, _READ_FOLDER, _ALL_OF_FILES, _ALL_OF_TCP = 1 << 2, 1 << 3, (1 << 13) - 1, 3
_FIRST_VERSION_WITH_TCP = 4
_NO_NEW_PRIVILEGES = 38
_SYSTEM = (
    "/usr", "/lib", "/lib64", "/proc/self", "/sys/devices/system/cpu", "/dev/urandom", "/etc/ld.so.cache",
    "/etc/passwd", "/etc/nsswitch.conf", "/etc/libreoffice", "/var/lib/libreoffice", "/var/spool/libreoffice",
)  # fmt: skip


def serve(library: Path, folder: Path, memory_bytes: int, readable: list[str]) -> None:
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    # It starts first, so it is not confined and may remove the folder.
    (watcher := threading.Thread(target=_end_with_the_worker, args=(folder,), daemon=True)).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if memory_bytes:
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    # Python may import a module for this, which it cannot once it is confined.
    profile, source, target = ((folder / it).as_uri().encode() for it in ("profile", "document.docx", "document.pdf"))
    _confine(folder, [*_SYSTEM, str(library.parents[1]), *readable])
    kit = ctypes.CDLL(str(library))
    # LibreOffice would catch a failure to get memory, and go on without the picture or the text that needed it.
    kit._ZSt15set_new_handlerPFvvE(kit.abort)
    kit.libreofficekit_hook_2.restype = ctypes.c_void_p
    office = kit.libreofficekit_hook_2(os.fsencode(library.parent), profile)
    if not office:
        os._exit(1)
    # LibreOffice's own answer to a crash saves its settings, and can wait for ever on a lock that the crash left held.
    for crash in _CRASHES:
        signal.signal(crash, signal.SIG_DFL)
    while options := sys.stdin.buffer.readline().strip():
        # Macros are off unless an option turns them on. "Batch" cancels any dialogue that would wait for an answer.
        document = _call(office, _LOAD_WITH_OPTIONS, ctypes.c_void_p, source, b"Batch=true")
        is_saved = document and _call(document, _SAVE_AS, ctypes.c_int, target, b"pdf", options)
        problem = b"" if is_saved else _call(office, _GET_ERROR, ctypes.c_char_p) or b"it gives no reason"
        if document:
            _call(document, _DESTROY, None)
        if memory_bytes and _most_memory_used() > memory_bytes - _SPARE_BYTES:
            os._exit(1)  # Its libraries in C go on in silence without the memory that they were refused.
        with suppress(BrokenPipeError):
            answers.write(b" ".join(problem.split()) + b"\n")
    watcher.join()


def _call(owner: int, place: int, result: Any, *texts: bytes) -> Any:
    functions = ctypes.cast(owner, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p)))[0]
    return ctypes.CFUNCTYPE(result, ctypes.c_void_p, *[ctypes.c_char_p] * len(texts))(functions[place])(owner, *texts)


def _most_memory_used() -> int:
    """Return the peak of what the limit counts. Linux keeps only the peak of all memory, whose rest hardly changes."""
    status = Path("/proc/self/status").read_text()
    kib = {name: int(size) for name, size in re.findall(r"Vm(\w+):\s*(\d+)", status)}
    return (kib["Data"] + kib["Peak"] - kib["Size"]) * 1024


def _end_with_the_worker(folder: Path) -> None:
    """However the worker ends, the kernel closes its end of our stdin. This sees that even in the middle of a job."""
    hang_up = select.poll()
    hang_up.register(0, select.POLLHUP)
    hang_up.poll()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _confine(folder: Path, readable: list[str]) -> None:
    """Where the kernel has Landlock, have it keep this thread, and those that it starts, from other files and TCP.

    This is a second wall. The first is that LibreOffice is given no document that refers to anything outside itself.
    """
    libc = ctypes.CDLL(None)
    if sys.platform != "linux" or (version := libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)) < 1:
        return
    handled = struct.pack("=QQ", _ALL_OF_FILES, _ALL_OF_TCP if version >= _FIRST_VERSION_WITH_TCP else 0)
    rules = libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    allowed = {path: _READ_FILE | _READ_FOLDER * os.path.isdir(path) for path in readable if os.path.exists(path)}
    for path, rights in (allowed | {str(folder): _ALL_OF_FILES}).items():
        opened = os.open(path, os.O_PATH)
        libc.syscall(_ADD_RULE, rules, 1, struct.pack("=Qi", rights, opened), 0)
        os.close(opened)
    libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    libc.syscall(_RESTRICT_SELF, rules, 0)
    os.close(rules)


if __name__ == "__main__":
    serve(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])
