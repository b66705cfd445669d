"""The renderer of ``.yaml`` templates.

A file is read (``language``) and compiled (``compiler``) once. For each job one Jinja ``program`` works out the
values, ``blocks`` and ``tables`` lay them out as ``pieces``, and ``pages`` shares those among pages.
"""

from airflow_nextpdf_stream.render.layout.template import load

__all__ = ["load"]
