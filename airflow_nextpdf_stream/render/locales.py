"""The locale of the job that is being rendered."""

from contextvars import ContextVar
from functools import lru_cache

from babel import Locale, UnknownLocaleError

from airflow_nextpdf_stream.core.manifest import DEFAULT_LOCALE
from airflow_nextpdf_stream.render.fields import BadValueError, shown

job_locale: ContextVar[str] = ContextVar("job_locale", default="")
"""Empty when neither the job nor the run has one. Output is then en-US, but ``1,234`` is not taken to be American."""


@lru_cache(maxsize=256)
def cldr(locale: str) -> Locale:
    """Babel's data for a locale, or for its language if the pair is unknown (``de-US``)."""
    for name in (locale or DEFAULT_LOCALE, locale.partition("-")[0]):
        try:
            return Locale.parse(name, sep="-")
        except (UnknownLocaleError, ValueError):
            continue
    raise BadValueError(f"the locale {shown(locale)} is unknown", None, "set `locale` to one like 'de-DE'")
