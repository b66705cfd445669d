"""A document's structure, for screen readers.

Content is marked with the number of its element between two bytes that no operator or string has. Only on its page
does it get its identifier there. Elements are read in the order in which they were made, and those that reached no
page, as from a layout that was tried and dropped, are left out.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

from airflow_nextpdf_stream.core.errors import RenderError
from airflow_nextpdf_stream.render.pdf.open_file import OpenFile

_MARK = re.compile(rb"\x01\d+\x01")
_CELLS = (b"TD", b"TH")


def artifact(operators: bytes) -> bytes:
    """Decoration, which screen readers pass over."""
    return b"/Artifact BMC %bEMC\n" % operators


def as_artifacts(operators: bytes) -> bytes:
    """Marked content that is drawn once more."""
    return _MARK.sub(b"/Artifact BMC ", operators)


def check_headings(levels: list[int]) -> None:
    for before, level in pairwise([0, *levels]):
        if level > before + 1:
            problem = f"a heading of level {level} comes with none of level {level - 1} before it"
            raise RenderError(f"PDF/UA-1 7.4.2: {problem}; start at 1, and skip no level")


class Tags:
    def __init__(self) -> None:
        self._elements: list[tuple[bytes, int, bytes]] = [(b"Document", -1, b"")]
        """The role, the parent and any further entries of each."""
        self._content: dict[int, list[tuple[int, int]]] = {}
        """An element's page and identifier there or, below zero, its annotation."""
        self._owners: list[list[int] | int] = []
        self.parent: int | None = 0
        """Of the elements that are made now. None makes artifacts."""

    def element(self, role: bytes, entries: bytes = b"") -> int | None:
        if self.parent is None:
            return None
        self._elements.append((role, self.parent, entries))
        return len(self._elements) - 1

    @contextmanager
    def inside(self, element: int | None) -> Iterator[None]:
        outer, self.parent = self.parent, element
        try:
            yield
        finally:
            self.parent = outer

    def mark(self, element: int | None, operators: bytes) -> bytes:
        return artifact(operators) if element is None else b"\x01%d\x01%bEMC\n" % (element, operators)

    def row(self, roles: Sequence[tuple[bytes, bytes]], cells: Sequence[bytes]) -> bytes:
        """From the role with its entries, and the operators, of each cell."""
        row, elements = self.element(b"TR"), self._elements
        if row is None:
            return artifact(b"".join(cells))
        elements += [(role, row, entries) for role, entries in roles]
        return b"".join([b"\x01%d\x01%bEMC\n" % marked for marked in enumerate(cells, row + 1) if marked[1]])

    def place(self, operators: bytes, page: int) -> tuple[bytes, bytes]:
        """A page's operators as they are written, and the entry that the page needs."""
        parts, elements, content = operators.split(b"\x01"), self._elements, self._content
        owners = list(map(int, parts[1::2]))
        parts[1::2] = [b"/%b<</MCID %d>>BDC " % (elements[owner][0], mark) for mark, owner in enumerate(owners)]
        for mark, owner in enumerate(owners):
            content.setdefault(owner, []).append((page, mark))
        self._owners.append(owners)
        return b"".join(parts), b"/StructParents %d" % (len(self._owners) - 1)

    def link(self, parent: int | None, page: int, annotation: int) -> int:
        """Returns the annotation's key."""
        self._content[len(self._elements)] = [(page, -annotation)]
        self._owners.append(len(self._elements))
        self._elements.append((b"Link", parent or 0, b""))
        return len(self._owners) - 1

    def write(self, file: OpenFile) -> None:
        elements, content = self._elements, self._content
        used = {-1, 0}
        for index in content:
            while index not in used:
                used.add(index)
                index = elements[index][1]
        kept = [
            at for at, (role, parent, _) in enumerate(elements) if at in used or (role in _CELLS and parent in used)
        ]
        first = len(file.objects) + 1
        references = {index: b"%d 0 R" % number for number, index in enumerate([-1, *kept], first)}
        children: dict[int, list[bytes]] = {}
        for index in kept:
            children.setdefault(elements[index][1], []).append(references[index])
        check_headings([elements[index][0][1] - 48 for index in kept if elements[index][0][0] == 72])  # "H"
        owners = [
            b"%d %b" % (key, references[own])
            if isinstance(own, int)
            else b"%d[%b]" % (key, b" ".join(map(references.__getitem__, own)))
            for key, own in enumerate(self._owners)
        ]
        file.objects.append(
            b"<</Type/StructTreeRoot/K %b/ParentTree<</Nums[%b]>>>>" % (references[0], b" ".join(owners))
        )
        for index in kept:
            (role, parent, entries), own = elements[index], content.get(index, ())
            if len(own) == 1 and own[0][1] >= 0 and index not in children:
                kids = b"/Pg %d 0 R/K %d" % own[0]
            else:
                kids = b"/K[%b]" % b" ".join([*map(_kid, own), *children.get(index, ())])
            file.objects.append(b"<</S/%b/P %b%b%b>>" % (role, references[parent], kids, entries))
        file.catalogue |= {b"/StructTreeRoot": references[-1], b"/MarkInfo": b"<</Marked true>>"}


def _kid(content: tuple[int, int]) -> bytes:
    page, mark = content
    if mark < 0:
        return b"<</Type/OBJR/Pg %d 0 R/Obj %d 0 R>>" % (page, -mark)
    return b"<</Type/MCR/Pg %d 0 R/MCID %d>>" % content
