"""A request as it travels to a renderer, and its result on the way back."""

from typing import TYPE_CHECKING, Self

import msgspec
from msgspec.structs import astuple, replace

from airflow_nextpdf_stream.core.errors import ErrorCode, JobError, OutOfMemoryError, SigningError, Wording
from airflow_nextpdf_stream.core.field_use import FieldUse
from airflow_nextpdf_stream.core.manifest import RenderManifest, RowNotes, encode_json
from airflow_nextpdf_stream.core.ports import RenderRequest, RenderResult
from airflow_nextpdf_stream.render.data.watching import Watch
from airflow_nextpdf_stream.render.stages import Stages

if TYPE_CHECKING:  # The pool has no need of Jinja.
    from airflow_nextpdf_stream.render.renderer import Renderer


class PackedResult(msgspec.Struct, array_like=True):
    result: RenderResult
    sha256: str = ""
    is_out_of_memory: bool = False

    def unpacked(self) -> RenderResult:
        return replace(self.result, hashed=(self.result.pdf, self.sha256)) if self.sha256 else self.result


class PackedRequest(msgspec.Struct, array_like=True):
    """A request with its manifest as JSON. Both engines use it, so templates get the same values from each."""

    offset: int
    manifest: bytes
    template: str | None
    watermark: str | None
    from_spreadsheet: bool
    quote_values: bool
    notes: RowNotes | None
    load_only: bool
    watch_fields: bool

    @classmethod
    def of(cls, request: RenderRequest) -> Self:
        return cls(request.offset, encode_json(request.manifest), request.manifest.template, *astuple(request)[2:])

    def failure(self, code: ErrorCode, reason: Wording) -> RenderResult:
        message, cause = (text.encode(errors="replace").decode() for text in (reason, reason.cause))
        return RenderResult(self.offset, error_code=ErrorCode(code), error_message=message, error_cause=cause)

    def stages(self, renderer: "Renderer") -> Stages[PackedResult]:
        return self._watched(renderer) if self.watch_fields else self._rendered(renderer)

    def _watched(self, renderer: "Renderer") -> Stages[PackedResult]:
        try:
            watch = Watch(RenderManifest.from_json(self.manifest).data, self.notes.shared if self.notes else ())
        except (JobError, RecursionError):
            return (yield from self._rendered(renderer))
        with watch.active():
            packed = yield from self._rendered(renderer, watch)
        if packed.result.error_code:  # Watching must change neither whether a job fails, nor what it then says.
            packed = yield from self._rendered(renderer)
            use = FieldUse(watch.result().given, unknown="the template needs its data to be plain dictionaries")
        else:
            use = watch.result()
        return replace(packed, result=replace(packed.result, field_use=use))

    def _rendered(self, renderer: "Renderer", watch: Watch | None = None) -> Stages[PackedResult]:
        try:
            manifest = RenderManifest.from_json(self.manifest)
            if watch:
                manifest = replace(manifest, data=watch.data)
            yield 0
            document = yield from renderer.stages(RenderRequest(self.offset, manifest, *astuple(self)[3:]))
        except SigningError as error:
            return PackedResult(RenderResult(self.offset, outage=str(error)))
        except JobError as error:
            failure = self.failure(error.spec_code, Wording(error))
            return PackedResult(failure, is_out_of_memory=isinstance(error, OutOfMemoryError))
        result = RenderResult(
            self.offset,
            document.pdf,
            self.watermark,
            media_type=document.media_type,
            facts=document.facts,
            is_invoice=document.invoice is not None,
            is_signed=document.is_signed,
            is_encrypted=document.is_encrypted,
            content_digest=document.content_digest,
        )
        return PackedResult(result, document.sha256)
