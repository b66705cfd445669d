"""Working out one Jinja template under the data rules."""

from airflow_nextpdf_stream.render import expressions
from airflow_nextpdf_stream.render.data.direction import UNNOTED
from tests.support.rendering import job

ENVIRONMENT = expressions.environment()


def printed(source, data=None, **settings):
    return expressions.render(ENVIRONMENT.from_string(source), job("t", data=data or {}, **settings)).translate(UNNOTED)


def value_of(expression, **data):
    return printed(f"{{{{ {expression} }}}}", data)
