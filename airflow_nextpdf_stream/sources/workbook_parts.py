"""What calamine does not tell of a zipped workbook: its true size, formulas without results, and percentages."""

import io
import re
from xml.etree import ElementTree
from xml.sax.saxutils import unescape
from zipfile import BadZipFile, ZipFile

from airflow_nextpdf_stream.core.errors import SourceError

MAX_BYTES = 512 * 2**20
MAX_CELLS = 30_000_000
"""Of the rectangle around a sheet's values, since calamine holds the empty ones too."""

_TAG = rb"<(?:\w+:)?"
_CELL = rb'c r="([A-Z]{1,3})(\d+)"'
_FAR_COLUMN = re.compile(rb'c r="([A-Z]{2,3})\d+"[^>/]*>')
_LAST_CELL = re.compile(rb'.*c r="[A-Z]+(\d+)"[^>/]*>', re.DOTALL)
_FORMULA = re.compile(
    _CELL + rb"([^>/]*)>\s*" + _TAG + rb"f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)\s*(?:" + _TAG + rb"v\b[^>/]*>([^<]*))?"
)
_ODS_TABLE = re.compile(rb'<table:table [^>]*?table:name="([^"]*)"(.*?)</table:table>', re.DOTALL)
_ODS_FORMULA = re.compile(rb"<table:table-cell [^>]*table:formula=[^>]*>(<text:p)?")
_LITERALS = re.compile(r'"[^"]*"|[\\_*].')


def too_large(name: str) -> SourceError:
    return SourceError(f"{name} unpacks to over {MAX_BYTES >> 20} MiB or {MAX_CELLS:,} cells; export it as CSV")


class Parts:
    def __init__(self, content: bytes, name: str) -> None:
        self._name = name
        self._zip = ZipFile(io.BytesIO(content if content.startswith(b"PK") else b"PK\5\6" + bytes(18)))
        if sum(member.file_size for member in self._zip.infolist()) > MAX_BYTES:
            raise too_large(name)
        if damaged := self._zip.testzip():  # As is a part that is larger than it says.
            raise BadZipFile(f"{damaged} is damaged")
        self._members: dict[str, str] = {}
        if "xl/workbook.xml" in self._zip.namelist():
            targets = {it.get("Id"): it.get("Target", "") for it in self._xml("xl/_rels/workbook.xml.rels")}
            for sheet in self._xml("xl/workbook.xml").iterfind(".//{*}sheet"):
                target = "".join(targets[value] for key, value in sheet.items() if key.endswith("}id"))
                self._members[sheet.get("name", "")] = target[1:] if target.startswith("/") else f"xl/{target}"

    def check_size(self, sheet: str) -> None:
        if sheet in self._members and (last := _LAST_CELL.match(xml := self._zip.read(self._members[sheet]))):
            width = 1 + max(map(_column, set(_FAR_COLUMN.findall(xml))), default=25)
            if width * int(last[1]) > MAX_CELLS:
                raise too_large(self._name)

    def check_formulas(self, sheet: str) -> None:
        """Calamine gives these as empty cells. Programs that write formulas do not work them out."""
        advice = "open the workbook in a spreadsheet program, mend any error and save it"
        if sheet in self._members:
            is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', self._zip.read("xl/workbook.xml"))
            xml = self._zip.read(self._members[sheet])
            for cell in _FORMULA.finditer(xml) if b"<f" in xml or b":f" in xml else ():
                column, row, attributes, result = cell.groups()
                if (not result and b't="str"' not in attributes) or (is_stale and result == b"0"):
                    place = f"{self._name}, cell {(column + row).decode()}"
                    raise SourceError(f"{place}: the formula has no saved result; {advice}")
        elif "content.xml" in self._zip.namelist():
            for table in _ODS_TABLE.finditer(self._zip.read("content.xml")):
                is_ours = unescape(table[1].decode(), {"&quot;": '"', "&apos;": "'"}) == sheet
                for cell in _ODS_FORMULA.finditer(table[2]) if is_ours else ():
                    if b'value-type="error"' in cell[0] or not (cell[1] or b"value-type" in cell[0]):
                        raise SourceError(f"{self._name}: a formula in {sheet!r} has an error or no result; {advice}")

    def percentages(self, sheet: str) -> set[tuple[int, int]] | None:
        """The row, from 1, and the column, from 0, of each cell that shows one. None if that cannot be told."""
        if sheet not in self._members:
            return None
        if "xl/styles.xml" not in self._zip.namelist():
            return set()
        styles = self._xml("xl/styles.xml")
        codes = {it.get("numFmtId"): it.get("formatCode", "") for it in styles.iterfind("{*}numFmts/*")}
        formats = {"9", "10"} | {key for key, code in codes.items() if "%" in _LITERALS.sub("", code)}
        found = [b"%d" % n for n, it in enumerate(styles.iterfind("{*}cellXfs/*")) if it.get("numFmtId") in formats]
        if not found:
            return set()
        cells = re.finditer(_CELL + rb'[^>]* s="(?:%s)"' % b"|".join(found), self._zip.read(self._members[sheet]))
        return {(int(cell[2]), _column(cell[1])) for cell in cells}

    def _xml(self, member: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._zip.read(member))


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1
