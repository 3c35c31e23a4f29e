import pytest

from tests import support


@pytest.fixture(params=["virtual://{}", pytest.param("pjrt://cpu:{}", marks=support.needs_pjrt)])
def on(request):
    """Gives each back end's address for a number of cores, so that both run the same programs."""
    return request.param.format
