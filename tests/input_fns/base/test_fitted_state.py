"""`data.json` is read into a typed encoder, and written back without a change."""

import json
import pathlib

import pytest

from estimator_kit.contract.errors import UsageError
from input_fns.base.fitted_state import FittedState

RELEASES = pathlib.Path(__file__).parents[2] / "release/fixtures"


@pytest.mark.parametrize(
    "path", sorted(RELEASES.glob("*/*/data.json")), ids=lambda path: "-".join(path.parts[-3:-1])
)
def test_what_a_release_learned_is_written_back_as_it_was(path):
    stored = json.loads(path.read_text())
    written = json.loads(FittedState.load(str(path)).to_json())
    assert json.dumps({key: written[key] for key in stored}) == json.dumps(stored)


def test_an_encoder_that_lacks_a_field_counts_as_damage(tmp_path):
    stored = {"format": 1, "kind": "records", "settings": {}, "fitted": {}}
    (tmp_path / "data.json").write_text(json.dumps(stored))
    with pytest.raises(UsageError, match=r"data\.json is damaged \('fields'\)"):
        FittedState.load(str(tmp_path))
