"""A run's JSON files carry their format, and a newer or damaged one is refused."""

import json

import pytest

from estimator_kit import UsageError
from tests.training.support import (
    run,
)


def test_state_files_carry_a_format(tmp_path):
    run(tmp_path, max_steps=1)
    assert {json.loads(x.read_text())["format"] for x in tmp_path.rglob("*.json")} == {1}
    for content, message in (
        ('{"format": 2}', "Upgrade"),
        ('{"format": 1}', "damaged"),
        ("", "damaged"),
    ):
        (tmp_path / "evaluations.json").write_text(content)
        with pytest.raises(UsageError, match=f"evaluations.json .*{message}"):
            run(tmp_path)
