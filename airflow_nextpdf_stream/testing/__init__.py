"""Conformance suites, to run with pytest on your own implementations of this package's ports."""

import pytest

# Outside test modules, pytest shows the values in a failed assertion only if it is asked to before the import.
pytest.register_assert_rewrite(f"{__name__}.storage", f"{__name__}.state")
