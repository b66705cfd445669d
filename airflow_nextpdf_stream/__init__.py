"""Turns a stream of jobs into PDFs, and publishes each exactly once.

The public names are listed in ``__init__.pyi`` and imported on first use, so Airflow loads only for those that need it.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
