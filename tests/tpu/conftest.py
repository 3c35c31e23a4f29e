import contextlib

import pytest

from tests import support
from tests.tpu import accelerators


@pytest.fixture(params=["virtual://{}", pytest.param("pjrt://cpu:{}", marks=support.needs_pjrt)])
def on(request):
    """Gives each back end's address for a number of cores, so that both run the same programs."""
    return request.param.format


@pytest.fixture(scope="session")
def absent_accelerators():
    with contextlib.closing(accelerators.Absent()) as absent:
        yield absent


@pytest.fixture(autouse=True)
def _every_step_suits_the_accelerators(absent_accelerators):
    """Takes each step that a test runs on `pjrt://cpu` as far as it goes for a TPU and a GPU."""
    with accelerators.graphs_that_pjrt_compiles() as graphs:
        yield
    for graph in graphs:
        absent_accelerators.check(graph)
