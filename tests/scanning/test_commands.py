"""A command to set up is given only while it would change something."""

from importlib import metadata

import pytest

from estimator_kit.scanning import commands

PYTEST = metadata.version("pytest")


@pytest.mark.parametrize(
    ("command", "is_done"),
    [
        (f"pip install --no-deps pytest=={PYTEST} 'numpy<99'", True),
        (f"pip install 'pytest<{PYTEST}'", False),
        ("pip install pytest absent", False),
        ("pip install 'estimator-kit[cloud-tpu]'", False),
        ("estimator-kit install-contrib", False),
    ],
)
def test_what_is_installed_is_done(command, is_done):
    assert commands.is_done(command) == is_done
