"""Rendering in the calling process."""

from collections.abc import Iterator, Sequence

import msgspec

from airflow_nextpdf_stream.core.errors import ErrorCode, JobError
from airflow_nextpdf_stream.core.manifest import RenderManifest, encode_json
from airflow_nextpdf_stream.core.ports import RenderEngine, RenderRequest, RenderResult
from airflow_nextpdf_stream.render.catalog import TemplateCatalog
from airflow_nextpdf_stream.render.renderer import Renderer
from airflow_nextpdf_stream.render.settings import RenderSettings


class Order(msgspec.Struct, array_like=True):
    """A request with its manifest as JSON. Both engines use it, so templates get the same values from each."""

    offset: int
    manifest: bytes
    watermark: str | None
    from_spreadsheet: bool

    @staticmethod
    def of(request: RenderRequest) -> "Order":
        return Order(request.offset, encode_json(request.manifest), request.watermark, request.from_spreadsheet)

    def fill(self, renderer: Renderer) -> RenderResult:
        try:
            pdf = renderer.render(RenderManifest.from_json(self.manifest), self.watermark, self.from_spreadsheet)
        except JobError as error:
            message = str(error).encode(errors="replace").decode()
            return RenderResult(self.offset, error_code=ErrorCode(error.spec_code), error_message=message)
        return RenderResult(self.offset, pdf, self.watermark)


class InProcessRenderEngine(RenderEngine):
    """For tests and debugging. It cannot enforce the limits on time and memory, and uses one core."""

    def __init__(self, settings: RenderSettings | None = None) -> None:
        settings = settings or RenderSettings()
        self._renderer = Renderer(settings)
        self._catalog = TemplateCatalog(settings)

    def render_batch(self, requests: Sequence[RenderRequest]) -> Iterator[RenderResult]:
        return (Order.of(request).fill(self._renderer) for request in requests)

    def template_fingerprint(self, manifest: RenderManifest) -> str:
        return self._catalog.fingerprint(manifest.template, manifest.data)
