import pytest

from tests.faults.stores import KINDS, empty_stores
from tests.faults.sweep import sweep


@pytest.mark.parametrize("kind", KINDS)
def test_a_fault_at_any_call_changes_nothing(kind, request):
    cluster = request.getfixturevalue("postgres_cluster") if kind == "postgres" else None
    with empty_stores(kind, cluster) as empty_store:
        singles, doubles = sweep(empty_store, second=0.05 if kind == "memory" else 0.005)
    assert singles > 100
    assert doubles > 10
