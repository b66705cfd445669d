"""A request as it travels to a renderer, and its result on the way back."""

import hashlib
from typing import TYPE_CHECKING, Self

import msgspec
from msgspec.structs import astuple, replace

from airflow_nextpdf_stream.core.errors import ErrorCode, JobError, SigningError
from airflow_nextpdf_stream.core.manifest import RenderManifest, RowNotes, encode_json
from airflow_nextpdf_stream.core.ports import RenderRequest, RenderResult

if TYPE_CHECKING:  # The pool has no need of Jinja.
    from airflow_nextpdf_stream.render.renderer import Renderer


class PackedResult(msgspec.Struct, array_like=True):
    result: RenderResult
    sha256: str = ""

    def unpacked(self) -> RenderResult:
        return replace(self.result, hashed=(self.result.pdf, self.sha256)) if self.sha256 else self.result


class PackedRequest(msgspec.Struct, array_like=True):
    """A request with its manifest as JSON. Both engines use it, so templates get the same values from each."""

    offset: int
    manifest: bytes
    watermark: str | None
    from_spreadsheet: bool
    quote_values: bool
    notes: RowNotes | None
    load_only: bool

    @classmethod
    def of(cls, request: RenderRequest) -> Self:
        return cls(request.offset, encode_json(request.manifest), *astuple(request)[2:])

    def render_with(self, renderer: "Renderer") -> PackedResult:
        try:
            manifest = RenderManifest.from_json(self.manifest)
            pdf = renderer.render(RenderRequest(self.offset, manifest, *astuple(self)[2:]))
        except SigningError as error:
            return PackedResult(RenderResult(self.offset, outage=str(error)))
        except JobError as error:
            message = str(error).encode(errors="replace").decode()
            return PackedResult(RenderResult(self.offset, error_code=ErrorCode(error.spec_code), error_message=message))
        return PackedResult(RenderResult(self.offset, pdf, self.watermark), hashlib.sha256(pdf).hexdigest())
