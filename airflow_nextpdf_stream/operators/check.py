"""The task that tries a source before it is final."""

from collections.abc import Iterable, Sequence
from typing import Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException

from airflow_nextpdf_stream.operators import inputs
from airflow_nextpdf_stream.operators.stream import DocumentStreamOperator, frozen_heap
from airflow_nextpdf_stream.operators.totals import AddingOperator


class CheckDocumentsOperator(AddingOperator, DocumentStreamOperator):
    """Renders every job of a source, publishes and stores nothing, and fails if more than ``max_dead_letters`` do.

    It takes the arguments of ``DocumentStreamOperator``, so the two can share them, but needs no ``destination``. It
    logs the failures by cause, the unused fields and the totals. It fails without retries on a number that is used
    twice, or on sums that are not as expected.
    """

    template_fields: Sequence[str] = (*DocumentStreamOperator.template_fields, *AddingOperator.own_fields)
    _needed: Sequence[str] = ("source",)

    @staticmethod
    def _with_own(outlets: Iterable[Any] | None) -> list[Any]:
        return list(outlets or ())

    def execute(self, context: Context) -> dict[str, Any] | None:  # type: ignore[override]
        with frozen_heap(), self.working():
            from airflow_nextpdf_stream import assembly

            expected = self._expected()
            settings, source = self._settings(context), inputs.opened(self.source, context, self._folder)
            with assembly.start_engine(settings) as engine:
                report = assembly.check_source(source, settings, engine, self._source_clouds.client, lambda: False)
            self._log_causes(report.causes)
            for line in report.field_lines():
                self.log.warning("%s", line)
            faults = self._report(report, expected, settings.upload_args)
        self.log.info("%s", report)
        if report.failed > self.max_dead_letters:
            faults = [f"{report.failed} of {report.read} jobs fail; most often {report.causes[0]}", *faults]
        if faults:
            raise AirflowFailException(". ".join(faults))
        return self._xcoms(report)

    def get_openlineage_facets_on_start(self) -> None:
        """Nothing is written."""
